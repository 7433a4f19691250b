// LLVM's optimiser and its NVPTX back end.
#pragma once

#include <string>

namespace tenon::nvptx {

struct Compiled {
  // As it was optimised, if that is asked for.
  std::string llvm_ir;
  std::string ptx;
};

// LLVM must know the compute capability.
Compiled compile_to_ptx(const std::string& llvm_ir, int capability, bool keeps_ir);

}  // namespace tenon::nvptx
