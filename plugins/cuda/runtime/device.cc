#include "runtime/device.h"

#include <bit>

namespace tenon::cuda {

Device::Current::Current(const Device& device) {
  check(driver().ctx_push_current(device.context_.get()), "use the GPU");
}

Device::Current::~Current() {
  ContextHandle popped = nullptr;
  driver().ctx_pop_current(&popped);
}

Device::Device(std::string_view choice, bool overlaps_kernels)
    : gpu_(find_gpu(choice)), overlaps_kernels_(overlaps_kernels) {
  ContextHandle context = nullptr;
  check(driver().primary_ctx_retain(&context, gpu_.handle), "open " + gpu_.name);
  context_ = {context, [this](ContextHandle) { driver().primary_ctx_release(gpu_.handle); }};
}

uint64_t Device::total_bytes() const {
  size_t bytes = 0;
  check(driver().device_total_mem(&bytes, gpu_.handle), "query the driver");
  return bytes;
}

Owned<void*> Device::allocate(uint64_t bytes) const {
  const Current current(*this);
  DevicePointer memory = 0;
  check(driver().mem_alloc(&memory, bytes),
        fmt::format("allocate {} bytes on {}", bytes, gpu_.name));
  return {std::bit_cast<void*>(memory), [this](void* held) { deallocate(held); }};
}

void Device::deallocate(void* memory) const noexcept {
  release(driver().mem_free, reinterpret_cast<DevicePointer>(memory));
}

void Device::check_tensor(TenonSlice tensor) const {
  const Current current(*this);
  const DevicePointer first = address_of(tensor);
  for (const DevicePointer address : {first, first + tensor.bytes - 1}) {
    int ordinal = -1;
    const Result result =
        driver().pointer_get_attribute(&ordinal, PointerAttribute::DeviceOrdinal, address);
    if (result == Result::Success && ordinal == gpu_.ordinal) continue;
    fail("its {} bytes at {:#x} are not all in the memory of GPU {}; check its data and its device",
         tensor.bytes, first, gpu_.ordinal);
  }
}

}  // namespace tenon::cuda
