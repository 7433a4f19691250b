#include "runtime/device.h"

#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "tenon/sdk/device_choice.h"
#include "tenon/sdk/device_limits.h"

namespace tenon::webgpu {

// move_bytes.wgsl, by its name.
std::map<std::string, std::string> shaders();

namespace {

std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return "";
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

// The name, and a rank that is lowest for the fastest kind: discrete, integrated, then a CPU.
std::pair<std::string, int> identify(WGPUAdapter adapter) {
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(adapter, &info);
  std::pair<std::string, int> identity(text_of(info.device), info.adapterType);
  wgpuAdapterInfoFreeMembers(info);
  return identity;
}

WGPUInstance create_instance() {
  WGPUInstanceExtras extras{};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Primary;
  WGPUInstanceDescriptor descriptor{};
  descriptor.nextInChain = &extras.chain;
  return wgpuCreateInstance(&descriptor);
}

}  // namespace

Owned<WGPUAdapter> Device::choose_adapter(const std::string& choice) {
  // It is never released. NVIDIA's driver stops loading in a process that has released about
  // thirty.
  static WGPUInstance instance = create_instance();
  std::vector<WGPUAdapter> found(wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (found.empty()) unavailable("wgpu finds no GPU; install its Vulkan driver");
  wgpuInstanceEnumerateAdapters(instance, nullptr, found.data());
  std::vector<Owned<WGPUAdapter>> adapters;
  std::vector<std::string> names;
  std::vector<int> ranks;
  for (WGPUAdapter adapter : found) {
    adapters.emplace_back(adapter, wgpuAdapterRelease);
    std::tie(names.emplace_back(), ranks.emplace_back()) = identify(adapter);
  }
  const size_t chosen = choice.empty() ? std::ranges::min_element(ranks) - ranks.begin()
                                       : sdk::choose_device(names, choice);
  description_ = sdk::describe_choice(names, chosen);
  return std::move(adapters[chosen]);
}

// wgpu calls back before each of these functions returns.
Device::Device(const char* target) {
  const Owned<WGPUAdapter> adapter =
      choose_adapter(nlohmann::json::parse(target).at("attributes").value("device", ""));
  wgpuAdapterGetLimits(adapter.get(), &limits_);
  WGPUDeviceDescriptor descriptor{};
  descriptor.requiredLimits = &limits_;
  descriptor.uncapturedErrorCallbackInfo.userdata1 = &error_;
  descriptor.uncapturedErrorCallbackInfo.callback = [](const WGPUDevice*, WGPUErrorType,
                                                       WGPUStringView message, void* first, void*) {
    std::string& error = *static_cast<std::string*>(first);
    if (error.empty()) error = text_of(message);
  };
  WGPURequestDeviceCallbackInfo request{};
  request.mode = WGPUCallbackMode_AllowSpontaneous;
  request.userdata1 = this;
  request.callback = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message,
                        void* self, void*) {
    static_cast<Device*>(self)->device_.reset(device);
    if (device == nullptr) static_cast<Device*>(self)->error_ = text_of(message);
  };
  wgpuAdapterRequestDevice(adapter.get(), &descriptor, request);
  if (!device_) unavailable("wgpu cannot open {}: {}", description_, error_);
  queue_.reset(wgpuDeviceGetQueue(handle()));
  byte_mover_ = compile(shaders().at("move_bytes.wgsl"));
}

// Kernels count bytes in 32 bits.
uint64_t Device::largest_allocation() const {
  return std::min<uint64_t>(
      {limits_.maxBufferSize, limits_.maxStorageBufferBindingSize, INT32_MAX});
}

void Device::require(std::string_view feature) const {
  const uint32_t threads =
      std::min(limits_.maxComputeInvocationsPerWorkgroup, limits_.maxComputeWorkgroupSizeX);
  sdk::require_limit(feature, {.threads = threads,
                               .shared_bytes = limits_.maxComputeWorkgroupStorageSize,
                               .buffers = limits_.maxStorageBuffersPerShaderStage});
}

void* Device::allocate(uint64_t bytes) const {
  const auto locked = lock();
  return create_buffer(bytes).release();
}

void Device::check() const {
  if (!error_.empty()) fail("WebGPU failed: {}", std::exchange(error_, ""));
}

Owned<WGPUBuffer> Device::create_buffer(uint64_t bytes, WGPUBufferUsage usage) const {
  WGPUBufferDescriptor descriptor{};
  descriptor.usage = usage;
  descriptor.size = whole_words(bytes);
  Owned<WGPUBuffer> buffer(wgpuDeviceCreateBuffer(handle(), &descriptor), wgpuBufferRelease);
  check();
  return buffer;
}

Owned<WGPUComputePipeline> Device::compile(std::string_view source) const {
  WGPUShaderSourceWGSL wgsl{};
  wgsl.chain.sType = WGPUSType_ShaderSourceWGSL;
  wgsl.code = {source.data(), source.size()};
  WGPUShaderModuleDescriptor shader{};
  shader.nextInChain = &wgsl.chain;
  const Owned<WGPUShaderModule> module(wgpuDeviceCreateShaderModule(handle(), &shader),
                                       wgpuShaderModuleRelease);
  check();
  WGPUComputePipelineDescriptor descriptor{};
  descriptor.compute.module = module.get();
  descriptor.compute.entryPoint = {"main", WGPU_STRLEN};
  Owned<WGPUComputePipeline> pipeline(wgpuDeviceCreateComputePipeline(handle(), &descriptor),
                                      wgpuComputePipelineRelease);
  check();
  return pipeline;
}

}  // namespace tenon::webgpu
