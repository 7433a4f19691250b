#include "context.h"

#include <nanobind/stl/string.h>

namespace tenon::python {
namespace {

std::string probe_target(Context& context, const std::string& target) {
  return context.use([&](const abi::Context& runtime) { return runtime.probe(target); });
}

}  // namespace

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def(nb::init<const std::string&>())
      .def("config", [](const Context& context) { return context.get().config(); })
      .def("plugins", [](const Context& context) { return context.get().plugins(); })
      .def("functions", [](const Context& context) { return context.get().functions(); })
      .def("probe", probe_target);
}

}  // namespace tenon::python
