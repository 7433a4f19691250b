// Generated code, ready to run in this process.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "payload.h"
#include "tenon/sdk/memory_library.h"
#include "tenon/support/mapping.h"

namespace tenon::cpu {

// It places the code in memory itself, the same way on every system. The system's loader gets only
// what needs it: some object files of the attribute `link`, and all code in a process that may not
// make its own memory executable.
class LoadedCode {
 public:
  LoadedCode(std::string_view elf_file, size_t kernel_count);

  const std::vector<KernelFunction>& kernels() const { return kernels_; }

 private:
  Mapping pages_;
  std::optional<sdk::MemoryLibrary> library_;
  std::vector<KernelFunction> kernels_;
};

}  // namespace tenon::cpu
