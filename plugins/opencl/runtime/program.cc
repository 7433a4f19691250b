#include "runtime/program.h"

#include <algorithm>
#include <vector>

#include "payload.h"
#include "tenon/abi/error.h"

namespace tenon::opencl {
namespace {

// Left to itself, Intel's compiler picks a size for each kernel.
size_t intel_subgroup_size(const Device& device, size_t needed) {
  const auto offered = device.get<std::vector<size_t>>(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
  size_t chosen = SIZE_MAX;
  size_t largest = 0;
  for (const size_t size : offered) {
    if (size % needed == 0) chosen = std::min(chosen, size);
    largest = std::max(largest, size);
  }
  if (chosen != SIZE_MAX) return chosen;
  unavailable("a kernel needs subgroups of {0} threads, but {1} has {2}; compile with {3} = {2}",
              needed, device.name(), largest, kSubgroups);
}

std::string options_for(const Device& device, size_t subgroup_size) {
  // Subgroups need OpenCL C 2.0, which a 3.0 device need not have beside its own version.
  const char* version = "1.2";
  if (subgroup_size != 0) version = device.generation() >= 3 ? "3.0" : "2.0";
  std::string options = fmt::format("-w -cl-std=CL{}", version);
  // Otherwise the source corrects each quotient and root itself.
  if (device.get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
      CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
    options += fmt::format(" -cl-fp32-correctly-rounded-divide-sqrt -D{}", kExactDivisionMacro);
  }
  if (subgroup_size != 0 && device.has_extension("cl_intel_required_subgroup_size")) {
    options +=
        fmt::format(" -D{}={}", kSubgroupSizeMacro, intel_subgroup_size(device, subgroup_size));
  }
  return options;
}

// PoCL 5 and 6 give wrong results for some kernels with barriers, in which a condition depends on
// both the thread and the workgroup. They are right once they cannot tell that a workgroup's number
// is the same in all its threads. 3.1 and 7.1 need no help; 4 is untried.
std::string_view preamble_for(const std::string& platform_version) {
  for (const char* faulty : {" PoCL 4.", " PoCL 5.", " PoCL 6."}) {
    if (platform_version.find(faulty) == std::string::npos) continue;
    return "#define get_group_id(axis) (get_global_id(axis) / get_local_size(axis))\n";
  }
  return "";
}

cl_int build(const Device& device, const Program& program, const std::string& options) {
  cl_device_id id = device.id();
  return clBuildProgram(program.get(), 1, &id, options.c_str(), nullptr, nullptr);
}

// Null if the driver refuses the binary.
Program from_binary(const Device& device, const std::string& binary, const std::string& options) {
  cl_device_id id = device.id();
  const size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Program program(
      clCreateProgramWithBinary(device.context(), 1, &id, &size, &data, nullptr, nullptr));
  if (program && build(device, program, options) != CL_SUCCESS) program.reset();
  return program;
}

Program from_source(const Device& device, std::string_view preamble, std::string_view source,
                    const std::string& options) {
  constexpr const char* kAction = "compile the kernels";
  const std::string whole = std::string(preamble).append(source);
  const char* text = whole.c_str();
  const size_t size = whole.size();
  auto program =
      create<Program>(kAction, clCreateProgramWithSource, device.context(), 1, &text, &size);
  const cl_int status = build(device, program, options);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the driver of {} cannot compile the kernels:\n{}", device.name(),
         query<std::string>(clGetProgramBuildInfo, program.get(), device.id(),
                            CL_PROGRAM_BUILD_LOG));
  }
  check(status, kAction);
  return program;
}

// Empty if the driver offers none. Both properties are arrays, of one item for the one device.
std::string binary_of(const Program& program) {
  size_t size = 0;
  clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  if (size == 0) return "";
  std::string binary(size, '\0');
  char* data = binary.data();
  const cl_int status =
      clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

Program build_program(const Device& device, std::string_view source, size_t subgroup_size) {
  const std::string options = options_for(device, subgroup_size);
  const std::string version = query<std::string>(
      clGetPlatformInfo, device.get<cl_platform_id>(CL_DEVICE_PLATFORM), CL_PLATFORM_VERSION);
  const std::string_view preamble = preamble_for(version);
  if (device.cache().folder.empty()) return from_source(device, preamble, source, options);

  const sdk::CacheEntry entry =
      device.cache().entry("opencl", {preamble, source, options, device.name(),
                                      device.get<std::string>(CL_DEVICE_VERSION),
                                      device.get<std::string>(CL_DRIVER_VERSION), version});
  if (const std::optional<std::string> binary = entry.read()) {
    if (Program program = from_binary(device, *binary, options)) return program;
  }
  Program program = from_source(device, preamble, source, options);
  if (const std::string binary = binary_of(program); !binary.empty()) entry.write(binary);
  return program;
}

}  // namespace tenon::opencl
