// The runtime half's hooks.
#include <nlohmann/json.hpp>

#include "runtime/module.h"
#include "runtime/queue.h"
#include "runtime/requirements.h"
#include "tenon/sdk/device_tables.h"

namespace tenon::vulkan {
namespace {

class TargetDevice : public Device {
 public:
  explicit TargetDevice(const char* target) : TargetDevice(nlohmann::json::parse(target)) {}

  uint64_t largest_allocation() const { return physical().properties11.maxMemoryAllocationSize; }
  void require(const char* feature) const { vulkan::require(physical(), feature); }
  void* allocate(uint64_t bytes) { return new Buffer(allocator().device_buffer(bytes)); }
  void deallocate(void* memory) { delete static_cast<Buffer*>(memory); }

 private:
  explicit TargetDevice(const nlohmann::json& target)
      : Device(target.at("attributes").value("device", ""), sdk::CacheSettings::of(target)) {}
};

struct State {
  const Module& module;
  Queue& queue;

  ~State() { queue.forget_recordings(); }
  void launch(const TenonLaunch& step) const { queue.launch(module.pipeline(step.entry), step); }
};

using Tables = sdk::DeviceTables<TargetDevice, Queue, Module, State>;

}  // namespace
}  // namespace tenon::vulkan

TENON_HOOK(vulkan_device) { return tenon::abi::Value::pointer(&tenon::vulkan::Tables::kDevice); }
TENON_HOOK(vulkan_load) { return tenon::abi::Value::pointer(&tenon::vulkan::Tables::kLoader); }
