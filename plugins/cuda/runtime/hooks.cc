// The runtime half's hooks.
#include <dlpack/dlpack.h>

#include <nlohmann/json.hpp>

#include "runtime/queue.h"
#include "tenon/sdk/device_tables.h"

namespace tenon::cuda {
namespace {

struct TargetDevice : Device {
  explicit TargetDevice(const char* target)
      : TargetDevice(nlohmann::json::parse(target).at("attributes")) {}
  explicit TargetDevice(const nlohmann::json& attributes)
      : Device(attributes.value("device", "0"), attributes.value("overlap-kernels", true)) {}

  const std::string& description() const { return gpu().description; }
  uint64_t largest_allocation() const { return total_bytes(); }
  void complete(TenonDeviceInfo& info) const {
    info.dlpack_type = kDLCUDA;
    info.dlpack_id = gpu().ordinal;
    info.alignment = 4 * sizeof(float);  // Of the kernels' widest accesses.
  }
  void* allocate(uint64_t bytes) const { return Device::allocate(bytes).release(); }
};

struct State {
  const Module& module;
  Queue& queue;

  void launch(const TenonLaunch& step) const { queue.launch(module.kernel_for(step), step); }
};

using Tables = sdk::DeviceTables<TargetDevice, Queue, Module, State>;

constexpr TenonDeviceApi kDevice = [] {
  TenonDeviceApi table = Tables::kDevice;
  table.create_queue = [](void* device, void** queue, TenonResult* error) {
    return abi::guard(error, [&] {
      const Device& opened = *static_cast<TargetDevice*>(device);
      const Device::Current current(opened);
      *queue = new Queue(opened);
    });
  };
  table.check_tensor = [](void* device, TenonSlice tensor, TenonResult* error) {
    return abi::guard(error, [&] { static_cast<TargetDevice*>(device)->check_tensor(tensor); });
  };
  return table;
}();

constexpr TenonLoaderApi kLoader = [] {
  TenonLoaderApi table = Tables::kLoader;
  table.time_launch = [](void* state, const TenonLaunch* launch, int64_t* nanoseconds,
                         TenonResult* error) {
    const State& bound = *static_cast<State*>(state);
    return abi::guard(error, [&] {
      *nanoseconds = bound.queue.time_launch(bound.module.kernel_for(*launch), *launch);
    });
  };
  return table;
}();

}  // namespace
}  // namespace tenon::cuda

TENON_HOOK(cuda_device) { return tenon::abi::Value::pointer(&tenon::cuda::kDevice); }
TENON_HOOK(cuda_load) { return tenon::abi::Value::pointer(&tenon::cuda::kLoader); }

TENON_HOOK(cuda_native) {
  const std::string_view choice = arguments[0].as_bytes();
  const tenon::cuda::Gpu gpu = tenon::cuda::find_gpu(choice.empty() ? "0" : choice);
  return tenon::abi::Value::text(fmt::format(R"({{"arch": ["sm_{}"], "compute-units": {}}})",
                                             gpu.capability, gpu.multiprocessors));
}
