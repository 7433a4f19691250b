#include "runtime/device.h"

#include <array>
#include <cstdio>
#include <map>
#include <vector>

#include "payload.h"
#include "tenon/abi/error.h"
#include "tenon/sdk/device_choice.h"

namespace tenon::opencl {
namespace {

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "list the drivers");
  if (count == 0) {
    unavailable(
        "no OpenCL driver is installed; install the one for your GPU, or pocl-opencl-icd to run "
        "OpenCL on the CPU");
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "list the drivers");
  return platforms;
}

int rank(cl_device_id device) {
  const auto type = query<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_GPU) == 0) return (type & CL_DEVICE_TYPE_CPU) == 0 ? 2 : 3;
  return query<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY) ? 1 : 0;
}

std::vector<cl_device_id> list_devices() {
  std::multimap<int, cl_device_id> ranked;
  std::string drivers;
  for (cl_platform_id platform : list_platforms()) {
    drivers += drivers.empty() ? "" : ", ";
    drivers += query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    // One driver's failure must not hide the others' devices.
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    if (count == 0) continue;
    std::vector<cl_device_id> found(count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr),
          "list the devices");
    for (cl_device_id device : found) ranked.emplace(rank(device), device);
  }
  if (ranked.empty()) {
    unavailable(
        "the OpenCL drivers ({}) find no device; install the one for your GPU, and check that "
        "you may use it",
        drivers);
  }
  std::vector<cl_device_id> devices;
  for (const auto& entry : ranked) devices.push_back(entry.second);
  return devices;
}

// From "OpenCL <major>.<minor> <anything>".
std::array<int, 2> version_of(const Device& device) {
  int major = 0;
  int minor = 0;
  std::sscanf(device.get<std::string>(CL_DEVICE_VERSION).c_str(), "OpenCL %d.%d", &major, &minor);
  return {major, minor};
}

// The extension also promises independent forward progress, so a device may have them without it.
bool has_subgroups(const Device& device) {
  constexpr cl_device_info kMaxNumSubGroups = 0x105C;  // Of OpenCL 2.1.
  if (device.generation() >= 2 && device.has_extension("cl_khr_subgroups")) return true;
  return version_of(device) >= std::array{2, 1} && device.get<cl_uint>(kMaxNumSubGroups) > 0;
}

}  // namespace

Device::Device(std::string_view choice, sdk::CacheSettings cache) : cache_(std::move(cache)) {
  const std::vector<cl_device_id> devices = list_devices();
  std::vector<std::string> names;
  for (cl_device_id device : devices) {
    names.push_back(query<std::string>(clGetDeviceInfo, device, CL_DEVICE_NAME));
  }
  const size_t chosen = sdk::choose_device(names, choice);
  id_ = devices[chosen];
  name_ = names[chosen];
  description_ = sdk::describe_choice(names, chosen);
  check_usable();

  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(get<cl_platform_id>(CL_DEVICE_PLATFORM)), 0};
  context_ = create<Context>("open the device", clCreateContext, properties.data(), 1, &id_,
                             nullptr, nullptr);
}

void Device::check_usable() const {
  const auto need = [&](bool has, const char* what) {
    if (!has) unavailable("{} lacks {}; choose another device", description_, what);
  };
  need(version_of(*this) >= std::array{1, 2}, "OpenCL 1.2");
  need(get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE), "a compiler");
  need(get<cl_bool>(CL_DEVICE_ENDIAN_LITTLE), "little-endian memory");
  // The embedded profile makes these optional.
  const auto floats = get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  need(floats & CL_FP_INF_NAN, "infinities and NaN");
  need(floats & CL_FP_ROUND_TO_NEAREST, "rounding to the nearest float");
}

int Device::generation() const { return version_of(*this)[0]; }

bool Device::has_extension(std::string_view extension) const {
  const std::string all = fmt::format(" {} ", get<std::string>(CL_DEVICE_EXTENSIONS));
  return all.find(fmt::format(" {} ", extension)) != std::string::npos;
}

bool Device::has_feature(std::string_view feature) const {
  if (feature == kFp64) return has_extension("cl_khr_fp64");
  if (feature == kInt64) {
    return get<std::string>(CL_DEVICE_PROFILE) == "FULL_PROFILE" || has_extension("cles_khr_int64");
  }
  if (feature == kSubgroups)
    return has_subgroups(*this) && has_extension("cl_khr_subgroup_shuffle");
  // Stores of single bytes are part of every version from 1.1 on.
  if (feature == kInt8) return true;
  unavailable("this plugin does not know the feature '{}'; upgrade it", feature);
}

void Device::require(std::string_view feature) const {
  if (has_feature(feature)) return;
  if (feature == kSubgroups) {
    unavailable("{} lacks subgroup shuffles; compile with {} = 0, or choose another device", name_,
                feature);
  }
  unavailable(
      "{0} lacks {1}; compile with {1} = false and a second target for the operations that need "
      "it, or choose another device",
      name_, feature);
}

// Drivers overcommit, and some then crash or page instead of failing, so the total is checked here.
cl_mem Device::allocate(uint64_t bytes) {
  const auto capacity = get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  const uint64_t before = allocated_.fetch_add(bytes);
  try {
    if (before + bytes > capacity) {
      fail(
          "out of device memory: {} has {} bytes, of which the model holds {} and needs {} more; "
          "compile with smaller dims, pin part of it to another target, or choose another device",
          name_, capacity, before, bytes);
    }
    return create<Buffer>("allocate a buffer", clCreateBuffer, context(), CL_MEM_READ_WRITE, bytes,
                          nullptr)
        .release();
  } catch (...) {
    allocated_ -= bytes;
    throw;
  }
}

void Device::deallocate(cl_mem buffer) noexcept {
  size_t bytes = 0;
  clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
  clReleaseMemObject(buffer);
  allocated_ -= bytes;
}

}  // namespace tenon::opencl
