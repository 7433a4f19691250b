// An AMD GPU, and its memory.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "runtime/api.h"

namespace tenon::rocm {

// HIP keeps a current device for each thread. This sets it, and then puts back the application's.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal) noexcept;
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

  Status status() const { return status_; }

 private:
  int previous_ = 0;
  Status status_;
};

class Device {
 public:
  explicit Device(const char* target_json);

  const std::string& name() const { return name_; }
  // With the other devices that were found.
  const std::string& description() const { return description_; }
  uint64_t largest_allocation() const { return memory_bytes_; }

  // Calls a function of the API with this as the current device.
  template <typename Function, typename... Args>
  Status call(Function Api::* function, Args... args) const {
    const DeviceScope scope(ordinal_);
    return forget_failure(scope.status() == Status::Success ? (hip().*function)(args...)
                                                            : scope.status());
  }

  void* allocate(uint64_t bytes) const;
  void deallocate(void* memory) const { call(&Api::deallocate, memory); }

 private:
  int ordinal_ = 0;
  std::string name_;
  std::string description_;
  size_t memory_bytes_ = 0;
};

template <auto Function>
struct Release {
  const Device* device = nullptr;
  void operator()(auto* object) const { device->call(Function, object); }
};
template <typename Handle, auto Function>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Function>>;

using Stream = Owned<StreamHandle, &Api::destroy_stream>;
// It is not ordered with the null stream.
Stream create_stream(const Device& device);

}  // namespace tenon::rocm
