#include "runtime/module.h"

#include <algorithm>
#include <utility>

#include "tenon/sdk/ptx_images.h"

namespace tenon::cuda {
namespace {

using sdk::KernelImages;

// A cubin runs on the later GPUs of its major version, and PTX on all later ones.
bool suits(const KernelImages::Image& image, int gpu) {
  if (const auto cubin = sdk::ptx::capability_of(image.architecture, sdk::ptx::kCubinPrefix)) {
    return *cubin / 10 == gpu / 10 && *cubin <= gpu;
  }
  const auto ptx = sdk::ptx::capability_of(image.architecture, sdk::ptx::kPtxPrefix);
  return ptx && *ptx <= gpu;
}

}  // namespace

// The images come in the order of preference.
void Module::load(const Device& device, std::vector<KernelImages::Image> images) {
  const auto is_mark = [](const auto& image) {
    return image.architecture == sdk::ptx::kOrderedLoadsMark;
  };
  const bool has_ordered_loads = std::erase_if(images, is_mark) > 0;
  const Gpu& gpu = device.gpu();
  std::string held;
  std::string refusal;
  for (const KernelImages::Image& image : images) {
    held += (held.empty() ? "" : ", ") + image.architecture;
    if (!suits(image, gpu.capability)) continue;
    ModuleHandle module = nullptr;
    const Result result = driver().module_load_data(&module, image.code.c_str());
    if (result == Result::Success) {
      module_ = device.own(module, driver().module_unload);
      may_start_early_ =
          device.overlaps_kernels() && has_ordered_loads &&
          std::max(sdk::ptx::capability_of(image.architecture, sdk::ptx::kCubinPrefix),
                   sdk::ptx::capability_of(image.architecture, sdk::ptx::kPtxPrefix)) >=
              sdk::ptx::kOverlappingCapability;
      return;
    }
    if (result == Result::OutOfMemory) check(result, "load the kernels");
    refusal = fmt::format("the driver refuses the code for {}: {}; upgrade the driver, or ",
                          image.architecture, describe(result));
  }
  unavailable("{0} is sm_{1}, and the model has code for {2}; {3}compile with arch = sm_{1}{4}",
              gpu.name, gpu.capability, held, refusal,
              refusal.empty() ? "" : " and an NVRTC that is no newer than the driver");
}

Module::Module(const Device& device, std::string_view payload)
    : payload_(KernelImages::decode(payload)) {
  if (payload_.kernels.empty()) return;
  const Device::Current current(device);
  load(device, std::exchange(payload_.images, {}));
  functions_.resize(payload_.kernels.size());
  for (size_t entry = 0; entry < functions_.size(); ++entry) {
    const std::string name = KernelImages::kernel_name(entry);
    check(driver().module_get_function(&functions_[entry], module_.get(), name.c_str()),
          "find a kernel");
    const auto bytes = static_cast<int>(payload_.kernels[entry].dynamic_shared_bytes);
    if (bytes == 0) continue;
    check(driver().func_set_attribute(functions_[entry],
                                      FunctionAttribute::MaxDynamicSharedSizeBytes, bytes),
          "give a kernel its shared memory");
  }
}

Kernel Module::kernel_for(const TenonLaunch& launch) const {
  const sdk::KernelSignature& signature = payload_.signature_for(launch);
  return {functions_[launch.entry], signature, may_start_early_};
}

}  // namespace tenon::cuda
