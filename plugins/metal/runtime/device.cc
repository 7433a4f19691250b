#include "runtime/device.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "runtime/methods.h"
#include "tenon/sdk/device_choice.h"

namespace tenon::metal {

Device::Device(const char* target_json) {
  const auto target = nlohmann::json::parse(target_json);
  const AutoreleasePool pool;
  // Unlike MTLCreateSystemDefaultDevice, this works in a process without Core Graphics.
  const Owned devices(objc().copy_all_devices());
  std::vector<std::string> names(ns::kCount(devices.get()));
  if (names.empty()) unavailable("Metal finds no GPU; a virtual machine or a sandbox may hide it");
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = from_string_object(mtl::kName(ns::kObjectAtIndex(devices.get(), i)));
  }
  const size_t chosen = sdk::choose_device(names, target.at("attributes").value("device", "0"));
  device_ = retain(ns::kObjectAtIndex(devices.get(), chosen));
  name_ = names[chosen];
  description_ = sdk::describe_choice(names, chosen);
  if (!mtl::kSupportsFamily(id(), mtl::kGpuFamilyApple7)) {
    unavailable("{} is not an Apple GPU from the M1 on; choose another device or target",
                description_);
  }
}

uint64_t Device::largest_allocation() const { return mtl::kMaxBufferLength(id()); }

Id Device::allocate(uint64_t bytes) const {
  const AutoreleasePool pool;
  Id buffer = mtl::kNewBuffer(id(), bytes, mtl::kResourceStorageModeShared);
  if (buffer == nullptr) {
    fail(
        "out of device memory: {} cannot allocate {} bytes; free some, or compile with smaller "
        "dims",
        name_, bytes);
  }
  return buffer;
}

}  // namespace tenon::metal
