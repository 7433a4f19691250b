#include "compile_request.h"

#include "array_file.h"
#include "compiler.h"
#include "inputs.h"
#include "tenon/ir/sample_sizes.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

NamedArrays make_up_inputs(const abi::Context& context, const Options& options) {
  const Graph graph = compiler::import_model(context, import_request(options)).graph;
  const DimValues sizes = sample_sizes(graph);
  NamedArrays inputs;
  for (const Graph::Port& port : graph.inputs()) {
    const TensorType& type = graph[port.node].type;
    Ints shape = to_ints(substitute(type.shape, sizes));
    inputs.push_back({port.name, make_up_input(type.dtype, std::move(shape), inputs.size())});
  }
  return inputs;
}

void print_timings(const std::vector<compiler::Timing>& timings) {
  Table table("<>");
  table.add({"Stage", "Time"});
  for (const compiler::Timing& timing : timings) {
    table.add({timing.stage, format_seconds(timing.seconds)});
  }
  print_message(table.text());
}

}  // namespace

Tensor to_tensor(const Array& array) {
  return {array.dtype(), array.shape(), array.bytes().data(), array.owner()};
}

wire::ImportRequest import_request(const Options& options, const NamedArrays& samples) {
  const CompileFlags& flags = options.compile;
  wire::ImportRequest request{.path = options.file, .shapes = flags.shapes};
  for (const auto& [name, range] : flags.dims) request.dims[name] = {range.first, range.second};
  for (const auto& [name, path] : flags.bindings) request.bound[name] = to_tensor(load_array(path));
  for (const auto& [name, array] : samples) request.samples[name] = to_tensor(array);
  return request;
}

wire::ImportRequest request_with_inputs(const abi::Context& context, const Options& options) {
  if (!options.run.inputs.empty())
    return import_request(options, load_model_inputs(context, options));
  return import_request(options, make_up_inputs(context, options));
}

compiler::CompileOptions compile_options(const Options& options, const UsedFiles& used) {
  std::optional<compiler::Differentiation> gradient;
  if (options.compile.gradient) gradient = {*options.compile.gradient, options.compile.wrt};
  return {.dump_ir = options.compile.dump_ir,
          .dump_code = options.compile.dump_code,
          .progress = [](std::string_view stage) { show_progress(fmt::format("{}...", stage)); },
          .used_files = used,
          .report = options.report,
          .tuning = options.compile.tuning,
          .state = options.compile.state,
          .gradient = gradient,
          .weights = options.compile.weights,
          .recipe = options.compile.recipe};
}

void print_diagnostics(const compiler::Summary& summary, const Options& options) {
  show_progress("");
  for (const std::string& warning : summary.warnings) print_warning(warning);
  if (summary.tuning) print_message(compiler::tuning_summary(*summary.tuning));
  if (options.compile.time_passes) print_timings(summary.timings);
}

}  // namespace tenon::cli
