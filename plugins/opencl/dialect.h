// OpenCL C 1.2, for the SDK's printer.
#pragma once

#include "tenon/sdk/printer/dialect.h"

namespace tenon::opencl {

// `shuffles` says whether the kernel to be printed has any.
sdk::Dialect dialect(bool shuffles);
// What a source needs ahead of kernels that convert float16.
std::string_view float16_prelude();
std::string_view dot_product_prelude();
// The same for kernels that divide float32 or take its roots.
std::string division_prelude();

}  // namespace tenon::opencl
