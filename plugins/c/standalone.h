// A whole model as a C source file and its header, which need nothing of Tenon.
#pragma once

#include <string>

#include "tenon/sdk/printer/c_kernels.h"

namespace tenon::c99 {

// The includes, and a static function for each kernel.
std::string source_of(const sdk::c::Kernels& kernels);

struct Standalone {
  std::string header;
  std::string source;
};

// `prefix` is an identifier. It starts every public name, and the header is `prefix`.h.
Standalone write_standalone(const wire::Target& target, const Graph& model,
                            const std::string& prefix, wire::BuildOptions options);

}  // namespace tenon::c99
