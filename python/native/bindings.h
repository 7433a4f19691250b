// The parts of the module tenon._native, which _native.pyi describes.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

namespace nb = nanobind;

void bind_compiler(nb::module_& module);
void bind_files(nb::module_& module);
void bind_quantizer(nb::module_& module);
void bind_context(nb::module_& module);
void bind_context_functions(nb::module_& module);
void bind_device_array(nb::module_& module);
void bind_errors();
void bind_graph(nb::module_& module);
void bind_launcher(nb::module_& module);
void bind_runner(nb::module_& module);
void bind_tensor_expressions(nb::module_& module);

}  // namespace tenon::python
