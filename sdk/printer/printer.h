// The one printer for OpenCL C, GLSL, WGSL and their relatives.
#pragma once

#include <string>
#include <string_view>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

// The source of a legal GPU kernel, as the function `name`. What must come before it, such as a
// version or extensions, is the caller's to add.
//
// Every other identifier is a letter and a number, or "fault", so no text from a model reaches the
// source. Literals are exact.
std::string print_kernel(const loop::Kernel& kernel, std::string_view name, const Dialect& dialect);

}  // namespace tenon::sdk
