// What the codegen half and the runtime half agree on.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/sdk/payload_bytes.h"

namespace tenon::opencl {

// A kernel takes a buffer and a uint offset for each of its slices, then the fault flag if it has
// one, then an int for each of its dims.
struct KernelInfo {
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;
  // Shuffles need subgroups of a multiple of this; 0 if the kernel has none.
  uint32_t subgroup_size = 0;
  uint32_t slices = 0;
  uint32_t has_fault_flag = 0;
  uint32_t dims = 0;
};

struct Payload {
  // By entry.
  std::vector<KernelInfo> kernels;
  // In OpenCL C.
  std::string source;

  static constexpr uint64_t kFormat = 1;
  static constexpr std::array kFields{&KernelInfo::threads,        &KernelInfo::shared_bytes,
                                      &KernelInfo::subgroup_size,  &KernelInfo::slices,
                                      &KernelInfo::has_fault_flag, &KernelInfo::dims};

  std::string encode() const {
    sdk::PayloadWriter writer(kFormat);
    writer.number(kernels.size());
    for (const KernelInfo& kernel : kernels) {
      for (const auto field : kFields) writer.number(kernel.*field);
    }
    writer.text(source);
    return std::move(writer).finish();
  }

  static Payload decode(std::string_view bytes) {
    sdk::PayloadReader reader(bytes, kFormat);
    Payload payload;
    for (uint64_t left = reader.number(); left > 0; --left) {
      KernelInfo& kernel = payload.kernels.emplace_back();
      for (const auto field : kFields) kernel.*field = reader.number();
    }
    payload.source = reader.text();
    return payload;
  }
};

inline std::string kernel_name(size_t entry) { return "kernel_" + std::to_string(entry); }

// Offsets count in these bytes, so that 32 bits span any device's memory.
inline constexpr uint64_t kOffsetUnit = 256;

// Macros that the runtime half may define for the source. The first says that the device rounds
// quotients and roots correctly; the second is the size of subgroup to ask of Intel's compiler.
inline constexpr const char* kExactDivisionMacro = "HAS_EXACT_DIVISION";
inline constexpr const char* kSubgroupSizeMacro = "INTEL_SUBGROUP_SIZE";

// What a program may require of a device, by the names of the attributes that allow it.
inline constexpr const char* kFp64 = "fp64";
inline constexpr const char* kInt64 = "int64";
inline constexpr const char* kInt8 = "int8";
inline constexpr const char* kSubgroups = "subgroup-size";

}  // namespace tenon::opencl
