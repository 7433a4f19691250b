// Compiling. Paths are bytes, as os.fsencode gives them.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "context.h"
#include "errors.h"
#include "tenon/compile/compile.h"
#include "values.h"

namespace tenon::python {
namespace {

using Ranges = std::map<std::string, std::pair<int64_t, int64_t>>;

nb::object to_numpy(const std::string& input, nb::handle value, const std::string& dtype) {
  return about("input", input, [&] {
    const Array array = Array::to_read(value, find_dtype(dtype));
    array.require_host_memory();
    return array.object();
  });
}

std::vector<std::string> compile_file(Context& context, const nb::bytes& model,
                                      const nb::bytes& artifact,
                                      const std::map<std::string, Ints>& shapes, const Ranges& dims,
                                      const nb::dict& bound, const nb::dict& samples,
                                      compiler::CompileOptions options) {
  wire::ImportRequest request{.path = model.c_str(),
                              .shapes = shapes,
                              .bound = to_tensors(bound),
                              .samples = to_tensors(samples)};
  for (const auto& [name, range] : dims) request.dims[name] = {range.first, range.second};
  const std::string destination = artifact.c_str();
  return Interruption().watch([&](const TenonCancellation* cancellation) {
    options.cancellation = cancellation;
    return context.use([&](const abi::Context& runtime) {
      return compiler::compile_model(runtime, request, destination, options).warnings;
    });
  });
}

std::string describe_model_file(Context& context, const nb::bytes& model) {
  const std::string path = model.c_str();
  return context.use(
      [&](const abi::Context& runtime) { return compiler::describe_model(runtime, path); });
}

}  // namespace

void bind_compiler(nb::module_& module) {
  nb::class_<compiler::CompileOptions>(module, "CompileOptions")
      .def("__init__",
           [](compiler::CompileOptions* self, const nb::bytes& tuning, const nb::bytes& report,
              const std::vector<std::pair<std::string, std::string>>& state,
              const std::string& weights, const nb::bytes& recipe) {
             new (self) compiler::CompileOptions{.report = report.c_str(),
                                                 .tuning = tuning.c_str(),
                                                 .state = state,
                                                 .weights = weights,
                                                 .recipe = recipe.c_str()};
           });
  module.def("to_numpy", to_numpy, nb::arg(), nb::arg().none(), nb::arg());
  module.def("compile", compile_file);
  module.def("describe_model", describe_model_file);
}

}  // namespace tenon::python
