// Loading, evaluating and compiling graphs. These run without the interpreter's lock, and so on a
// copy of the graph, to which no other thread can add. A copy shares the constants' memory.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "context.h"
#include "errors.h"
#include "graph.h"
#include "tenon/abi/cancellation.h"
#include "tenon/compile/compile.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/walk.h"
#include "tenon/sdk/frontend/state.h"

namespace tenon::python {
namespace {

wire::Imported load_graph(Context& context, const nb::bytes& path,
                          const std::map<std::string, Ints>& shapes,
                          const std::map<std::string, std::pair<int64_t, int64_t>>& dims,
                          const std::map<std::string, Tensor>& bound,
                          const std::vector<std::string>& variables) {
  wire::ImportRequest request{
      .path = path.c_str(), .shapes = shapes, .bound = bound, .variables = variables};
  for (const auto& [name, range] : dims) request.dims[name] = {range.first, range.second};
  wire::Imported model = Interruption().watch([&](const TenonCancellation* cancellation) {
    request.cancellation = cancellation;
    return context.use(
        [&](const abi::Context& runtime) { return compiler::import_model(runtime, request); });
  });
  // A descriptor may name another file by the time that the graph is compiled.
  std::erase_if(model.files, [](const std::string& file) {
    return file.starts_with("/proc/self/fd/") || file.starts_with("/dev/fd/");
  });
  return model;
}

void require_whole_model(const Graph& graph) {
  if (graph.outputs().empty()) fail("the graph has no outputs; name one with Graph.output");
  verify(graph);
}

void check_inputs(const Graph& graph, const std::vector<Tensor>& inputs) {
  try {
    for (const auto& [symbol, size] : bind_dims(graph, inputs)) symbol.check_value(size);
  } catch (const Error& error) {
    throw InputError(error.what());
  }
}

std::vector<Tensor> evaluate_graph(const wire::Imported& model, const std::vector<Tensor>& inputs) {
  const Graph graph = model.graph;
  require_whole_model(graph);
  check_inputs(graph, inputs);
  return Interruption().watch([&](const TenonCancellation* cancellation) {
    const WithoutGil released;
    return cancellable(cancellation, [&] { return evaluate(graph, inputs); });
  });
}

wire::Imported differentiated(wire::Imported model, const std::string& of,
                              const std::vector<std::string>& wrt,
                              const std::vector<std::pair<std::string, std::string>>& state) {
  require_whole_model(model.graph);
  const WithoutGil released;
  frontend::declare_state(model, state);
  compiler::differentiate(model, {of, wrt});
  return model;
}

std::vector<std::string> compile_built_graph(Context& context, wire::Imported model,
                                             const nb::bytes& artifact,
                                             compiler::CompileOptions options) {
  require_whole_model(model.graph);
  const std::string destination = artifact.c_str();
  return Interruption().watch([&](const TenonCancellation* cancellation) {
    options.cancellation = cancellation;
    return context.use([&](const abi::Context& runtime) {
      return compiler::compile_graph(runtime, std::move(model), destination, options).warnings;
    });
  });
}

}  // namespace

void bind_graph_driver(nb::module_& module) {
  module.def("load_graph", load_graph);
  module.def("evaluate_graph", evaluate_graph);
  module.def("differentiate", differentiated);
  module.def("compile_graph", compile_built_graph);
}

}  // namespace tenon::python
