#include "driver.h"

#include <array>
#include <vector>

#include "tenon/sdk/device_choice.h"

namespace tenon::cuda {

const Driver& driver() {
  // Never destroyed, because an embedder may release a model from an exit handler.
  static const Driver* const opened = new Driver;
  return *opened;
}

std::string describe(Result result) {
  const char* text = nullptr;
  driver().get_error_string(result, &text);
  return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown error",
                     static_cast<int>(result));
}

void check(Result result, std::string_view action) {
  switch (result) {
    case Result::Success: return;
    case Result::OutOfMemory:
      fail(
          "cannot {}: out of memory; free some, compile with smaller dims, or choose another "
          "device",
          action);
    case Result::DeviceUnavailable: unavailable("cannot {}: {}", action, describe(result));
    default: fail("cannot {}: {}", action, describe(result));
  }
}

Gpu find_gpu(std::string_view choice) {
  constexpr std::string_view kAction = "query the driver";
  constexpr std::string_view kFix = "check that nvidia-smi lists a GPU, and CUDA_VISIBLE_DEVICES";
  if (const Result result = driver().init(0); result != Result::Success) {
    unavailable("NVIDIA's driver does not start: {}; {}", describe(result), kFix);
  }
  int count = 0;
  check(driver().device_get_count(&count), kAction);
  if (count == 0) unavailable("NVIDIA's driver finds no GPU; {}", kFix);

  std::vector<int> handles(count);
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 256> name{};
    check(driver().device_get(&handles[ordinal], ordinal), kAction);
    check(driver().device_get_name(name.data(), name.size() - 1, handles[ordinal]), kAction);
    names.emplace_back(name.data());
  }
  const size_t chosen = sdk::choose_device(names, choice);
  const auto get = [&](DeviceAttribute attribute) {
    int value = 0;
    check(driver().device_get_attribute(&value, attribute, handles[chosen]), kAction);
    return value;
  };
  return {.ordinal = static_cast<int>(chosen),
          .handle = handles[chosen],
          .capability = get(DeviceAttribute::ComputeCapabilityMajor) * 10 +
                        get(DeviceAttribute::ComputeCapabilityMinor),
          .multiprocessors = get(DeviceAttribute::MultiprocessorCount),
          .name = names[chosen],
          .description = sdk::describe_choice(names, chosen)};
}

}  // namespace tenon::cuda
