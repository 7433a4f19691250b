// The hooks. The payload is that of `cuda`, with one image of PTX, which the driver compiles.
#include <algorithm>
#include <array>

#include "llvm_ir.h"
#include "ptx.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/ptx.h"
#include "tenon/sdk/gpu/signature.h"
#include "tenon/sdk/ptx_images.h"

namespace tenon::nvptx {
namespace {

// Those that LLVM 19 knows. PTX for one runs on all later GPUs.
constexpr std::array kCapabilities{60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};

int oldest_capability(const wire::Target& target) {
  std::set<int> named;
  for (const char* attribute : {"arch", "mcpu"}) {
    for (const std::string& name : target.get<std::vector<std::string>>(attribute)) {
      const std::optional<int> capability = sdk::ptx::capability_of(name, sdk::ptx::kCubinPrefix);
      if (!capability || *capability < kCapabilities.front()) {
        fail("the target {} has the {} '{}'; name sm_{} or a later one, such as sm_90", target.name,
             attribute, name, kCapabilities.front());
      }
      named.insert(*capability);
    }
  }
  if (named.empty()) return sdk::ptx::kTensorCoreCapability;
  return *std::prev(std::ranges::upper_bound(kCapabilities, *named.begin()));
}

sdk::gpu::Limits limits_of(const wire::Target& target) {
  sdk::gpu::Limits limits = sdk::ptx::limits_of(target, {oldest_capability(target)});
  // NVIDIA's comes with the toolkit.
  limits.has_math_library = false;
  return limits;
}

Program emit(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  const int capability = oldest_capability(target);
  const Compiled compiled = compile_to_ptx(print_module(kernels), capability, options.dump_code);
  sdk::KernelImages payload;
  for (const loop::Kernel& kernel : kernels) {
    payload.kernels.push_back(sdk::gpu::signature_of(kernel));
    payload.kernels.back().dynamic_shared_bytes = sdk::ptx::dynamic_shared_bytes(kernel);
  }
  payload.images.push_back({fmt::format("{}{}", sdk::ptx::kPtxPrefix, capability), compiled.ptx});
  Program program;
  program.payload = payload.encode();
  if (options.dump_code)
    program.code_dumps = {{"kernels.ll", compiled.llvm_ir}, {"kernels.ptx", compiled.ptx}};
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::nvptx

TENON_HOOK(nvptx_claim) { return tenon::nvptx::kBackEnd.answer_claim(arguments); }
TENON_HOOK(nvptx_build) { return tenon::nvptx::kBackEnd.answer_build(arguments); }
TENON_HOOK(nvptx_candidates) { return tenon::nvptx::kBackEnd.answer_candidates(arguments); }
