// A target on this machine: its plugin's loader, and its device.
#pragma once

#include <optional>
#include <span>

#include "tenon/abi/runtime.h"
#include "tenon/runtime/context.h"
#include "tenon/runtime/device.h"

namespace tenon::runtime {

// Handles must not outlive the backend that made them.
class Backend {
 public:
  // `target` is its JSON object. `device` overrides its attribute of that name. It uses the device
  // of `owner`, unless that is null.
  Backend(const Context& context, Json target, const std::optional<std::string>& device,
          const Backend* owner = nullptr);

  // Null for a target on the host.
  const Device* device() const { return device_.get(); }
  // Whether its loader and its device are of different plugins.
  bool is_foreign() const { return is_foreign_; }
  TenonLauncher replayable_launcher() const {
    return loader_.is_replayable ? loader_.launch : nullptr;
  }
  std::string device_name() const { return device_ ? device_->name() : TENON_HOST_DEVICE; }
  // Raises TENON_UNAVAILABLE if the machine lacks it.
  void require_feature(const std::string& feature) const;

  Handle load(std::span<const std::byte> payload) const;
  Handle create_state(void* module, void* queue) const;
  // If the device has a clock and `nanoseconds` is not null, this waits and puts the time there.
  void launch(void* state, const TenonLaunch& launch, int64_t* nanoseconds) const;

 private:
  void* handle() const { return device_ ? device_->handle() : opened_.get(); }
  Handle own(void* held, std::function<void(void*)> release) const;

  TenonLoaderApi loader_{};
  std::string name_;
  bool is_foreign_ = false;
  // Its `device` attribute as JSON; empty if it has none.
  std::string choice_;
  std::shared_ptr<const Device> device_;
  // What the loader of a target on the host opened.
  Handle opened_;
};

}  // namespace tenon::runtime
