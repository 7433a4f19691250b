// A GPU's primary context, and the things that live in it.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "driver.h"
#include "tenon/abi/execution.h"

namespace tenon::cuda {

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

// The primary context is the one that other libraries in the process use, so memory can be shared.
class Device {
 public:
  // While one exists, the thread may call the driver. Its earlier context is restored afterwards.
  class Current {
   public:
    explicit Current(const Device& device);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
  };

  Device(std::string_view choice, bool overlaps_kernels);

  const Gpu& gpu() const { return gpu_; }
  // Whether the user has asked for programmatic dependent launch.
  bool overlaps_kernels() const { return overlaps_kernels_; }
  ContextHandle context() const { return context_.get(); }
  uint64_t total_bytes() const;

  Owned<void*> allocate(uint64_t bytes) const;
  void deallocate(void* memory) const noexcept;
  // Fails unless the slice lies in memory of this GPU. A kernel that strayed would spoil the
  // context for the whole process.
  void check_tensor(TenonSlice tensor) const;

  // Calls `make(&handle, arguments...)`. The device must be current, and outlive the result.
  template <typename Handle, typename... Parameters>
  Owned<Handle> create(std::string_view action, Result (*destroy)(Handle),
                       Result (*make)(Handle*, Parameters...),
                       std::type_identity_t<Parameters>... arguments) const {
    Handle handle = nullptr;
    check(make(&handle, arguments...), action);
    return own(handle, destroy);
  }

  template <typename Handle>
  Owned<Handle> own(Handle handle, Result (*destroy)(Handle)) const {
    return {handle, [this, destroy](Handle held) { release(destroy, held); }};
  }

 private:
  template <typename Handle>
  void release(Result (*destroy)(Handle), Handle handle) const noexcept {
    // This fails once the driver has shut down, and has taken everything with it.
    if (driver().ctx_push_current(context_.get()) != Result::Success) return;
    destroy(handle);
    ContextHandle popped = nullptr;
    driver().ctx_pop_current(&popped);
  }

  Gpu gpu_;
  bool overlaps_kernels_;
  Owned<ContextHandle> context_;
};

// A slice's `memory` is a device pointer.
inline DevicePointer address_of(TenonSlice slice) {
  return reinterpret_cast<DevicePointer>(slice.memory) + slice.offset;
}

}  // namespace tenon::cuda
