#include "runtime/device.h"

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "tenon/sdk/device_choice.h"

namespace tenon::rocm {
namespace {

std::vector<std::string> list_devices() {
  int count = 0;
  Status status = hip().init(0);
  if (status == Status::Success) status = hip().device_count(&count);
  if (forget_failure(status) != Status::Success || count == 0) {
    unavailable(
        "HIP finds no AMD GPU ({}); check that the amdgpu driver is loaded, and that you may open "
        "/dev/kfd",
        hip().error_name(status));
  }
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 257> name{};
    check(forget_failure(hip().device_name(name.data(), name.size() - 1, ordinal)),
          "list the devices");
    names.emplace_back(name.data());
  }
  return names;
}

}  // namespace

DeviceScope::DeviceScope(int ordinal) noexcept : status_(hip().get_device(&previous_)) {
  if (status_ == Status::Success) status_ = hip().set_device(ordinal);
}

DeviceScope::~DeviceScope() {
  if (status_ == Status::Success) hip().set_device(previous_);
}

Device::Device(const char* target_json) {
  const auto target = nlohmann::json::parse(target_json);
  const std::vector<std::string> names = list_devices();
  const size_t chosen = sdk::choose_device(names, target.at("attributes").value("device", "0"));
  ordinal_ = static_cast<int>(chosen);
  name_ = names[chosen];
  description_ = sdk::describe_choice(names, chosen);
  check(call(&Api::total_memory, &memory_bytes_, ordinal_), "measure the device's memory");
}

void* Device::allocate(uint64_t bytes) const {
  void* memory = nullptr;
  check(call(&Api::allocate, &memory, bytes), "allocate a buffer");
  return memory;
}

Stream create_stream(const Device& device) {
  StreamHandle stream = nullptr;
  check(device.call(&Api::create_stream, &stream, kStreamNonBlocking), "create a stream");
  return {stream, {&device}};
}

}  // namespace tenon::rocm
