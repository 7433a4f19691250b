// The codegen half's hooks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "codegen/dialect.h"
#include "codegen/nvrtc.h"
#include "codegen/tensor_cores.h"
#include "driver.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/claims.h"
#include "tenon/sdk/gpu/ptx.h"
#include "tenon/sdk/gpu/signature.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/kernel_images.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/ptx_images.h"

namespace tenon::cuda {
namespace {

using sdk::KernelImages;

Gpu present_gpu(const wire::Target& target) {
  try {
    return find_gpu(target.get<std::string>("device"));
  } catch (const Error& error) {
    fail(
        "the target {0} has no arch, and there is no GPU to take it from; name one or several, as "
        "in --target '{0} -arch=sm_80,sm_90'. The GPU was not found because: {1}",
        target.name, error.what());
  }
}

// What the code is made for, and with.
struct Hardware {
  const Nvrtc& nvrtc;
  std::set<int> capabilities;
  int multiprocessors = sdk::ptx::kUsualMultiprocessors;
};

// For a GPU that is newer than NVRTC, the capability is the latest that NVRTC knows, whose PTX will
// run there.
Hardware present_hardware(const wire::Target& target) {
  const Gpu gpu = present_gpu(target);
  int version = 0;
  check(driver().driver_get_version(&version), "query the driver");
  const Nvrtc& nvrtc = open_nvrtc(version / 1000 == 12);
  const std::vector<int> supported = supported_capabilities(nvrtc);
  const auto later = std::ranges::upper_bound(supported, gpu.capability);
  if (later != supported.begin()) return {nvrtc, {*std::prev(later)}, gpu.multiprocessors};
  unavailable("{} is sm_{}, which the installed NVRTC no longer compiles for; install an older one",
              gpu.name, gpu.capability);
}

Hardware named_hardware(const wire::Target& target) {
  Hardware hardware{open_nvrtc(false)};
  const std::vector<int> supported = supported_capabilities(hardware.nvrtc);
  for (const std::string& name : target.get<std::vector<std::string>>("arch")) {
    const std::optional<int> capability = sdk::ptx::capability_of(name, sdk::ptx::kCubinPrefix);
    if (!capability || !std::ranges::binary_search(supported, *capability)) {
      fail("the target {} has the arch '{}', but the installed NVRTC compiles for sm_{}",
           target.name, name, fmt::join(supported, ", sm_"));
    }
    hardware.capabilities.insert(*capability);
  }
  return hardware;
}

Hardware hardware_of(const wire::Target& target) {
  const bool has_arch = !target.get<std::vector<std::string>>("arch").empty();
  return has_arch ? named_hardware(target) : present_hardware(target);
}

sdk::gpu::Limits limits_of(const wire::Target& target, const Hardware& hardware) {
  return sdk::ptx::limits_of(target, hardware.capabilities, hardware.multiprocessors);
}

Program emit(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  const Hardware hardware = hardware_of(target);
  const std::set<int>& capabilities = hardware.capabilities;
  const sdk::gpu::Limits limits = limits_of(target, hardware);

  KernelImages payload;
  std::string source = launch_prelude();
  if (limits.copies_asynchronously) source += tensor_core_prelude();
  if (sdk::gpu::uses(kernels, DType::F16)) source += float16_prelude();
  for (const loop::Kernel& kernel : kernels) {
    source += fmt::format("// {} bytes of shared memory\n", sdk::gpu::shared_bytes(kernel));
    source += sdk::print_kernel(kernel, KernelImages::kernel_name(payload.kernels.size()),
                                dialect_for(kernel));
    source += '\n';
    payload.kernels.push_back(sdk::gpu::signature_of(kernel));
    payload.kernels.back().dynamic_shared_bytes = sdk::ptx::dynamic_shared_bytes(kernel);
  }

  Program program;
  const auto dump = [&](const std::string& name, const std::string& contents) {
    if (options.dump_code) program.code_dumps.emplace_back(name, contents);
  };
  dump("kernels.cu", source);
  // The runtime takes the first image that suits. The oldest PTX suits the most GPUs.
  for (const int capability : std::views::reverse(capabilities)) {
    Compiled compiled = compile(hardware.nvrtc, source, capability);
    const std::string name = fmt::format("{}{}", sdk::ptx::kCubinPrefix, capability);
    dump(name + ".cubin", compiled.cubin);
    dump(name + ".log", compiled.log);
    payload.images.push_back({name, std::move(compiled.cubin)});
    if (capability != *capabilities.begin()) continue;
    dump("kernels.ptx", compiled.ptx);
    payload.images.push_back(
        {fmt::format("{}{}", sdk::ptx::kPtxPrefix, capability), std::move(compiled.ptx)});
  }
  payload.images.push_back({std::string(sdk::ptx::kOrderedLoadsMark), ""});
  program.payload = payload.encode();
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{
    [](const wire::Target& target) { return limits_of(target, hardware_of(target)); }, emit};

}  // namespace
}  // namespace tenon::cuda

namespace sdk = tenon::sdk;
namespace wire = tenon::wire;

TENON_HOOK(cuda_claim) {
  // Without NVRTC this fails, before any work is done. Claims need no GPU and no arch.
  tenon::cuda::open_nvrtc(false);
  const sdk::gpu::Limits limits = sdk::ptx::limits_of(wire::decode_target(arguments[0]));
  return wire::encode(sdk::gpu::claim(wire::decode_graph(arguments[1]), limits));
}

TENON_HOOK(cuda_build) { return tenon::cuda::kBackEnd.answer_build(arguments); }
TENON_HOOK(cuda_candidates) { return tenon::cuda::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(cuda_limits) { return tenon::cuda::kBackEnd.answer_limits(arguments); }
TENON_HOOK(cuda_emit) { return tenon::cuda::kBackEnd.answer_emit(arguments); }
