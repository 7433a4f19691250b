#include "tenon/sdk/gpu/signature.h"

#include <algorithm>

#include "tenon/sdk/gpu/usage.h"

namespace tenon::sdk::gpu {

KernelSignature signature_of(const loop::Kernel& kernel) {
  const auto buffers = std::ranges::count_if(kernel.buffers, &loop::Buffer::is_parameter);
  return {.threads = static_cast<uint32_t>(kernel.threads),
          .buffers = static_cast<uint32_t>(buffers),
          .has_fault_flag = has_fault_flag(kernel),
          .dims = static_cast<uint32_t>(kernel.dims.size())};
}

}  // namespace tenon::sdk::gpu
