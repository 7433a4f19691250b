// The runtime half's hooks.
#include <nlohmann/json.hpp>

#include "runtime/module.h"
#include "tenon/sdk/device_tables.h"

namespace tenon::opencl {
namespace {

class TargetDevice : public Device {
 public:
  explicit TargetDevice(const char* target) : TargetDevice(nlohmann::json::parse(target)) {}

  uint64_t largest_allocation() const { return get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE); }
  void deallocate(void* memory) { Device::deallocate(static_cast<cl_mem>(memory)); }

 private:
  explicit TargetDevice(const nlohmann::json& target)
      : Device(target.at("attributes").value("device", "0"), sdk::CacheSettings::of(target)) {}
};

using Tables = sdk::DeviceTables<TargetDevice, Queue, Module, Launcher>;

}  // namespace
}  // namespace tenon::opencl

TENON_HOOK(opencl_device) { return tenon::abi::Value::pointer(&tenon::opencl::Tables::kDevice); }
TENON_HOOK(opencl_load) { return tenon::abi::Value::pointer(&tenon::opencl::Tables::kLoader); }
