// A target on this machine: its plugin's tables, and its open device.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tenon/abi/runtime.h"
#include "tenon/runtime/context.h"

namespace tenon::runtime {

// Something of a plugin's, with the call that releases it.
using Handle = std::unique_ptr<void, std::function<void(void*)>>;

// Handles must not outlive the backend that made them.
class Backend {
 public:
  // `target` is its JSON object. `device` overrides its attribute of that name.
  Backend(const Context& context, Json target, const std::optional<std::string>& device);

  const std::string& device_name() const { return device_name_; }
  bool is_on_host() const { return device_api_.open == nullptr; }
  // These three raise TENON_UNAVAILABLE if the machine falls short, as it does of a device that was
  // opened before a fork.
  void require_device() const;
  void require_feature(const std::string& feature) const;
  void require_allocation(uint64_t bytes) const;

  Handle load(std::span<const std::byte> payload) const;
  Handle create_state(void* module, void* queue) const;
  // If the device has a clock and `nanoseconds` is not null, this waits and puts the time there.
  void launch(void* state, const TenonLaunch& launch, int64_t* nanoseconds = nullptr) const;

  // For a target that is not on the host.
  Handle allocate(uint64_t bytes) const;
  Handle create_queue() const;
  void write(void* queue, TenonSlice to, const void* from) const;
  void read(void* queue, void* to, TenonSlice from) const;
  void synchronize(void* queue) const;
  // The same after another failure, which is the one to report.
  void drain(void* queue) const noexcept;

  // Whether it takes callers' tensors that lie there. The rest is for a target that does.
  bool takes_tensors_on(DLDevice device) const;
  void check_tensor(TenonSlice tensor) const;
  bool can_use_in_place(TenonSlice tensor) const;
  void copy(void* queue, TenonSlice to, TenonSlice from) const;

 private:
  void open_device(const Registry& registry, const std::string& device, const Json& target);
  Handle own(void* held, std::function<void(void*)> release) const;

  TenonLoaderApi loader_{};
  // All null for a target on the host.
  TenonDeviceApi device_api_{};
  std::string device_kind_;
  // That of the process which first used the device's driver; 0 for a target on the host.
  uint32_t generation_ = 0;
  Handle device_;
  std::string device_name_ = TENON_HOST_DEVICE;
  // But for its name.
  TenonDeviceInfo info_{};
};

}  // namespace tenon::runtime
