#include "runtime/device.h"

#include <utility>
#include <vector>

namespace tenon::vulkan {
namespace {

VkInstance create_instance() {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Tenon",
                                      .apiVersion = kApiVersion};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  // Otherwise the loader hides drivers that are built on another API, such as MoltenVK.
  const char* portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (has_extension(portability, vkEnumerateInstanceExtensionProperties, nullptr)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance instance = VK_NULL_HANDLE;
  check(vkCreateInstance(&info, nullptr, &instance), "start Vulkan");
  return instance;
}

// It is never destroyed. NVIDIA's driver stops loading in a process that has destroyed about
// thirty.
VkInstance shared_instance() {
  static VkInstance instance = create_instance();
  return instance;
}

// A device is opened before its programs' needs are known, so it gets each feature that a program
// may require and that it has.
VkDevice create_device(const PhysicalDevice& physical) {
  std::vector<const char*> extensions;
  void* chain = nullptr;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroup_control = physical.subgroup_control;
  if (subgroup_control.computeFullSubgroups) {
    extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    subgroup_control.pNext = std::exchange(chain, &subgroup_control);
  }
  FloatControls2 float_controls2 = physical.float_controls2;
  if (float_controls2.is_present) {
    extensions.push_back(FloatControls2::kExtension);
    float_controls2.next = std::exchange(chain, &float_controls2);
  }
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot_products = physical.dot_products;
  if (dot_products.shaderIntegerDotProduct) {
    extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    dot_products.pNext = std::exchange(chain, &dot_products);
  }
  CooperativeMatrices matrices{.is_present = !physical.matrix_shapes.empty()};
  if (matrices.is_present) {
    extensions.push_back(CooperativeMatrices::kExtension);
    matrices.next = std::exchange(chain, &matrices);
  }
  // A device that offers this one must be given it.
  constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
  if (physical.offers(kPortabilitySubset)) extensions.push_back(kPortabilitySubset);

  VkPhysicalDeviceVulkan12Features features12{
      .sType = physical.features12.sType,
      .pNext = chain,
      .storageBuffer8BitAccess = physical.features12.storageBuffer8BitAccess,
      .shaderFloat16 = physical.features12.shaderFloat16,
      .vulkanMemoryModel = matrices.is_present,
      // With that model, even the other shaders need this for the fault flag.
      .vulkanMemoryModelDeviceScope = matrices.is_present};
  const VkPhysicalDeviceVulkan11Features features11{
      .sType = physical.features11.sType,
      .pNext = &features12,
      .storageBuffer16BitAccess = physical.features11.storageBuffer16BitAccess};
  const VkPhysicalDeviceFeatures features{.shaderFloat64 = physical.features.shaderFloat64,
                                          .shaderInt64 = physical.features.shaderInt64};

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = physical.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features11,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data(),
                                .pEnabledFeatures = &features};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(physical.handle, &info, nullptr, &device), "open the device");
  return device;
}

}  // namespace

Device::Device(const std::string& wanted, sdk::CacheSettings cache)
    : cache_(std::move(cache)),
      choice_(choose_device(shared_instance(), wanted)),
      physical_(shared_instance(), choice_.device),
      device_(create_device(physical_)),
      allocator_(handle(), physical_) {
  vkGetDeviceQueue(handle(), physical_.queue_family, 0, &queue_);
}

void Device::submit(VkCommandBuffer commands, VkFence done) {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  const std::scoped_lock lock(queue_mutex_);
  check(vkQueueSubmit(queue_, 1, &info, done), "submit work");
}

}  // namespace tenon::vulkan
