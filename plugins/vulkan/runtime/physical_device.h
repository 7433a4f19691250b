// What a device offers.
#pragma once

#include <string>
#include <vector>

#include "runtime/api.h"

namespace tenon::vulkan {

inline constexpr uint32_t kApiVersion = VK_API_VERSION_1_2;

// VkPhysicalDeviceShaderFloatControls2FeaturesKHR, which older headers lack.
struct FloatControls2 {
  static constexpr const char* kExtension = "VK_KHR_shader_float_controls2";

  uint32_t structure_type = 1000528000;
  void* next = nullptr;
  VkBool32 is_present = VK_FALSE;
};

// The same for VkPhysicalDeviceCooperativeMatrixFeaturesKHR.
struct CooperativeMatrices {
  static constexpr const char* kExtension = "VK_KHR_cooperative_matrix";

  uint32_t structure_type = 1000506000;
  void* next = nullptr;
  VkBool32 is_present = VK_FALSE;
  VkBool32 has_robust_access = VK_FALSE;
};

// The structures' pNext members are not to be followed.
struct PhysicalDevice {
  // A device that is too old, or that has no compute queue, is unavailable.
  PhysicalDevice(VkInstance instance, VkPhysicalDevice device);

  const char* name() const { return properties.deviceName; }
  const VkPhysicalDeviceLimits& limits() const { return properties.limits; }
  bool offers(std::string_view extension) const;
  // Whether a shader may ask for that, for floats of so many bits, which the device must have.
  bool can_keep_subnormals(uint32_t width) const;
  // Whether a pipeline may ask for full subgroups of this size.
  bool has_full_subgroups(uint64_t size) const;

  VkPhysicalDevice handle;
  uint32_t queue_family = 0;
  VkPhysicalDeviceMemoryProperties memory{};

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties properties11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties properties12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceFeatures features{};
  VkPhysicalDeviceVulkan11Features features11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};

  // All zero on a device without VK_EXT_subgroup_size_control.
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT subgroup_sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroup_control{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
  FloatControls2 float_controls2;
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot_products{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
  CooperativeMatrices matrices;
  // Each MxNxK in which a subgroup multiplies float16 and sums in float32.
  std::vector<std::string> matrix_shapes;
};

struct DeviceChoice {
  VkPhysicalDevice device;
  // Names the other devices too.
  std::string description;
};

// `wanted` is the `device` attribute. If it is empty, a discrete GPU is preferred to an integrated
// one, and any GPU to a processor.
DeviceChoice choose_device(VkInstance instance, const std::string& wanted);

}  // namespace tenon::vulkan
