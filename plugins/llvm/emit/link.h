// Objects to a shared library or a WebAssembly module, with lld in this process.
#pragma once

#include "emit/object_code.h"

namespace tenon::cpu {

// `files` are more objects and archives, which define the functions that the codes call.
std::string link_library(const std::vector<ObjectCode>& codes, const Machine& machine,
                         const std::vector<std::string>& files);

}  // namespace tenon::cpu
