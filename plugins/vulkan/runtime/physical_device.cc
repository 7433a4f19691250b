#include "runtime/physical_device.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "tenon/sdk/device_choice.h"

namespace tenon::vulkan {
namespace {

// A family that computes also copies, whether or not it says so.
std::optional<uint32_t> find_compute_family(VkPhysicalDevice device) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (uint32_t family = 0; family < count; ++family) {
    if ((families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return family;
  }
  return std::nullopt;
}

// VkCooperativeMatrixPropertiesKHR, with the numbers of its enums.
struct MatrixProperties {
  static constexpr uint32_t kFloat16 = 0, kFloat32 = 1, kSubgroup = 3;

  uint32_t structure_type = 1000506001;
  void* next = nullptr;
  std::array<uint32_t, 3> sizes{};
  // Of the two factors, of the sums and of the result.
  std::array<uint32_t, 4> types{};
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = 0;

  bool sums_float16_in_float32() const {
    return types == std::array{kFloat16, kFloat16, kFloat32, kFloat32} && !saturates &&
           scope == kSubgroup;
  }
};

std::vector<std::string> matrix_shapes_of(VkInstance instance, VkPhysicalDevice device) {
  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, MatrixProperties*)>(
      vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) return {};
  uint32_t count = 0;
  check(list(device, &count, nullptr), "list the shapes of matrices");
  std::vector<MatrixProperties> offered(count);
  check(list(device, &count, offered.data()), "list the shapes of matrices");
  std::vector<std::string> shapes;
  for (const MatrixProperties& each : offered) {
    if (each.sums_float16_in_float32())
      shapes.push_back(fmt::to_string(fmt::join(each.sizes, "x")));
  }
  return shapes;
}

// Lower is better.
ptrdiff_t rank(const VkPhysicalDeviceProperties& device) {
  constexpr std::array kOrder{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                              VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                              VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU};
  if (device.apiVersion < kApiVersion) return kOrder.size() + 1;
  return std::ranges::find(kOrder, device.deviceType) - kOrder.begin();
}

}  // namespace

PhysicalDevice::PhysicalDevice(VkInstance instance, VkPhysicalDevice device) : handle(device) {
  vkGetPhysicalDeviceProperties(handle, &properties);
  if (properties.apiVersion < kApiVersion) {
    unavailable(
        "{} has Vulkan {}.{}, but 1.2 is needed; update its driver, or choose another device",
        name(), VK_API_VERSION_MAJOR(properties.apiVersion),
        VK_API_VERSION_MINOR(properties.apiVersion));
  }
  const std::optional<uint32_t> family = find_compute_family(handle);
  if (!family) unavailable("{} cannot run compute shaders; choose another device", name());
  queue_family = *family;
  vkGetPhysicalDeviceMemoryProperties(handle, &memory);

  properties11.pNext = &properties12;
  features11.pNext = &features12;
  if (offers(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    properties12.pNext = &subgroup_sizes;
    features12.pNext = &subgroup_control;
  }
  void* chain = &features11;
  if (offers(FloatControls2::kExtension))
    float_controls2.next = std::exchange(chain, &float_controls2);
  if (offers(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME))
    dot_products.pNext = std::exchange(chain, &dot_products);
  if (offers(CooperativeMatrices::kExtension)) matrices.next = std::exchange(chain, &matrices);
  VkPhysicalDeviceProperties2 all_properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                             &properties11};
  vkGetPhysicalDeviceProperties2(handle, &all_properties);
  VkPhysicalDeviceFeatures2 all_features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, chain};
  vkGetPhysicalDeviceFeatures2(handle, &all_features);
  features = all_features.features;
  // Every shader sets these two modes for each type of float that it names.
  if (matrices.is_present && features12.vulkanMemoryModel &&
      features12.vulkanMemoryModelDeviceScope && features12.shaderFloat16 &&
      properties12.shaderSignedZeroInfNanPreserveFloat16 &&
      properties12.shaderRoundingModeRTEFloat16) {
    matrix_shapes = matrix_shapes_of(instance, handle);
  }
}

bool PhysicalDevice::offers(std::string_view extension) const {
  return has_extension(extension, vkEnumerateDeviceExtensionProperties, handle, nullptr);
}

bool PhysicalDevice::can_keep_subnormals(uint32_t width) const {
  const bool keeps16 = properties12.shaderDenormPreserveFloat16 || !features12.shaderFloat16;
  const bool keeps32 = properties12.shaderDenormPreserveFloat32 != VK_FALSE;
  const bool keeps64 = properties12.shaderDenormPreserveFloat64 || !features.shaderFloat64;
  // Some devices have one mode for several widths.
  switch (properties12.denormBehaviorIndependence) {
    case VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL:
      return (width == 16 && keeps16) || (width == 32 && keeps32) || (width == 64 && keeps64);
    case VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY:
      return width == 32 ? keeps32 : keeps16 && keeps64;
    default: return keeps16 && keeps32 && keeps64;
  }
}

bool PhysicalDevice::has_full_subgroups(uint64_t size) const {
  if (!subgroup_control.computeFullSubgroups) return false;
  if (size == properties11.subgroupSize) return true;
  return subgroup_control.subgroupSizeControl &&
         (subgroup_sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
         size >= subgroup_sizes.minSubgroupSize && size <= subgroup_sizes.maxSubgroupSize;
}

DeviceChoice choose_device(VkInstance instance, const std::string& wanted) {
  uint32_t count = 0;
  const VkResult counted = vkEnumeratePhysicalDevices(instance, &count, nullptr);
  // The loader reports a failure, rather than an empty list, when no driver has a device.
  if (counted == VK_ERROR_INITIALIZATION_FAILED || (counted == VK_SUCCESS && count == 0)) {
    unavailable(
        "the Vulkan drivers found no device; install your GPU's driver, and check that this user "
        "may open the GPU");
  }
  check(counted, "list devices");
  std::vector<VkPhysicalDevice> devices(count);
  check(vkEnumeratePhysicalDevices(instance, &count, devices.data()), "list devices");

  std::vector<VkPhysicalDeviceProperties> properties(count);
  std::vector<std::string> names;
  for (uint32_t i = 0; i < count; ++i) {
    vkGetPhysicalDeviceProperties(devices[i], &properties[i]);
    names.emplace_back(properties[i].deviceName);
  }
  const size_t chosen = wanted.empty()
                            ? std::ranges::min_element(properties, {}, rank) - properties.begin()
                            : sdk::choose_device(names, wanted);
  return {devices.at(chosen), sdk::describe_choice(names, chosen)};
}

}  // namespace tenon::vulkan
