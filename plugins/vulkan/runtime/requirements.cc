#include "runtime/requirements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "tenon/abi/error.h"

namespace tenon::vulkan {
namespace {

// After so many in one thread, llvmpipe leaves a loop without an error.
constexpr uint64_t kLlvmpipeLoopIterations = 65535;

struct Feature {
  std::string_view name;
  std::string_view meaning;
  bool is_present;
};

struct Limit {
  std::string_view name;
  std::string_view unit;
  uint64_t most;
};

[[noreturn]] void reject_unknown(std::string_view requirement) {
  unavailable("the program needs '{}', which this plugin does not know; upgrade it", requirement);
}

bool converts_float16_exactly(const PhysicalDevice& device) {
  const VkPhysicalDeviceVulkan12Properties& offered = device.properties12;
  return device.features12.shaderFloat16 && offered.shaderSignedZeroInfNanPreserveFloat16 &&
         offered.shaderRoundingModeRTEFloat16 && device.can_keep_subnormals(16);
}

void require_feature(const PhysicalDevice& device, std::string_view name) {
  const VkPhysicalDeviceVulkan12Properties& offered = device.properties12;
  if (name == "float-controls") {
    if (offered.shaderSignedZeroInfNanPreserveFloat32 && offered.shaderRoundingModeRTEFloat32)
      return;
    unavailable("{} may {}; update its driver, or choose another device", device.name(),
                offered.shaderRoundingModeRTEFloat32 ? "drop NaN and infinities"
                                                     : "round floats toward zero");
  }
  if (name == "fp16") {
    if (converts_float16_exactly(device)) return;
    unavailable("{} does not convert float16 exactly; compile with -fp16=false", device.name());
  }
  if (name == "integer-dot") {
    if (device.dot_products.shaderIntegerDotProduct) return;
    unavailable("{} lacks integer dot products; compile with -integer-dot=false", device.name());
  }
  const Feature features[] = {
      {"fp64", "64-bit floats",
       device.features.shaderFloat64 && offered.shaderSignedZeroInfNanPreserveFloat64 &&
           offered.shaderRoundingModeRTEFloat64},
      {"int64", "64-bit integers", device.features.shaderInt64 != VK_FALSE},
      {"int16", "16-bit storage", device.features11.storageBuffer16BitAccess != VK_FALSE},
      {"int8", "8-bit storage", device.features12.storageBuffer8BitAccess != VK_FALSE},
  };
  const Feature* feature = std::ranges::find(features, name, &Feature::name);
  if (feature == std::end(features)) reject_unknown(name);
  if (feature->is_present) return;
  unavailable("{} lacks {}; compile with -{}=false, and list another target for what needs them",
              device.name(), feature->meaning, name);
}

void require_subgroups(const PhysicalDevice& device, uint64_t size) {
  const VkPhysicalDeviceVulkan11Properties& offered = device.properties11;
  const bool shuffles =
      (offered.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (offered.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;
  if (shuffles && device.has_full_subgroups(size)) return;
  unavailable(
      "{} cannot shuffle within subgroups of {}; compile with -subgroup-size={}", device.name(),
      size, shuffles && device.has_full_subgroups(offered.subgroupSize) ? offered.subgroupSize : 0);
}

void require_matrices(const PhysicalDevice& device, std::string_view shape) {
  const std::vector<std::string>& offered = device.matrix_shapes;
  if (std::ranges::count(offered, shape) > 0) return;
  if (offered.empty()) {
    unavailable("{} lacks cooperative matrices of float16; compile without -matrix-shape",
                device.name());
  }
  unavailable("{} lacks cooperative matrices of {}; compile with -matrix-shape={}", device.name(),
              shape, fmt::join(offered, " or "));
}

void require_amount(const PhysicalDevice& device, std::string_view name, uint64_t amount) {
  if (name == "subgroup-size") return require_subgroups(device, amount);
  const VkPhysicalDeviceLimits& offered = device.limits();
  const bool is_llvmpipe = device.properties12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  const Limit limits[] = {
      {"max-threads", "threads in a workgroup",
       std::min(offered.maxComputeWorkGroupInvocations, offered.maxComputeWorkGroupSize[0])},
      {"max-shared-bytes", "bytes of shared memory", offered.maxComputeSharedMemorySize},
      {"max-buffers", "buffers in a kernel",
       std::min(offered.maxPerStageDescriptorStorageBuffers,
                offered.maxDescriptorSetStorageBuffers)},
      {"max-allocation", "bytes in one tensor", offered.maxStorageBufferRange},
      {"max-loop-iterations", "loop iterations in a thread",
       is_llvmpipe ? kLlvmpipeLoopIterations : UINT64_MAX},
  };
  const Limit* limit = std::ranges::find(limits, name, &Limit::name);
  if (limit == std::end(limits)) reject_unknown(name);
  if (amount <= limit->most) return;
  unavailable("the program needs {0} {1}, but {2} allows {3}; compile with -{4}={3}", amount,
              limit->unit, device.name(), limit->most, name);
}

}  // namespace

void require(const PhysicalDevice& device, std::string_view requirement) {
  const size_t equals = requirement.find('=');
  if (equals == std::string_view::npos) return require_feature(device, requirement);
  const std::string_view name = requirement.substr(0, equals);
  const std::string_view digits = requirement.substr(equals + 1);
  if (name == "matrix-shape") return require_matrices(device, digits);
  uint64_t amount = 0;
  if (std::from_chars(digits.begin(), digits.end(), amount).ec != std::errc()) {
    reject_unknown(requirement);
  }
  require_amount(device, name, amount);
}

}  // namespace tenon::vulkan
