// The functions of Vulkan's loader, which is opened when the first is called.
#pragma once

#include <vulkan/vulkan_core.h>

#include "tenon/sdk/vendor_library.h"

namespace tenon::vulkan {

inline const sdk::VendorLibrary& loader() {
  static const sdk::VendorLibrary library(
      {platform::kIsWindows ? "vulkan-1.dll" : "libvulkan.so.1"},
      "install your GPU's Vulkan driver, or mesa-vulkan-drivers");
  return library;
}

// NOLINTBEGIN(readability-identifier-naming)
TENON_IMPORT(loader, vkAllocateCommandBuffers);
TENON_IMPORT(loader, vkAllocateDescriptorSets);
TENON_IMPORT(loader, vkAllocateMemory);
TENON_IMPORT(loader, vkBeginCommandBuffer);
TENON_IMPORT(loader, vkBindBufferMemory);
TENON_IMPORT(loader, vkCmdBindDescriptorSets);
TENON_IMPORT(loader, vkCmdBindPipeline);
TENON_IMPORT(loader, vkCmdCopyBuffer);
TENON_IMPORT(loader, vkCmdDispatch);
TENON_IMPORT(loader, vkCmdPipelineBarrier);
TENON_IMPORT(loader, vkCmdPushConstants);
TENON_IMPORT(loader, vkCreateBuffer);
TENON_IMPORT(loader, vkCreateCommandPool);
TENON_IMPORT(loader, vkCreateComputePipelines);
TENON_IMPORT(loader, vkCreateDescriptorPool);
TENON_IMPORT(loader, vkCreateDescriptorSetLayout);
TENON_IMPORT(loader, vkCreateDevice);
TENON_IMPORT(loader, vkCreateFence);
TENON_IMPORT(loader, vkCreateInstance);
TENON_IMPORT(loader, vkCreatePipelineCache);
TENON_IMPORT(loader, vkCreatePipelineLayout);
TENON_IMPORT(loader, vkCreateShaderModule);
TENON_IMPORT(loader, vkDestroyBuffer);
TENON_IMPORT(loader, vkDestroyCommandPool);
TENON_IMPORT(loader, vkDestroyDescriptorPool);
TENON_IMPORT(loader, vkDestroyDescriptorSetLayout);
TENON_IMPORT(loader, vkDestroyDevice);
TENON_IMPORT(loader, vkDestroyFence);
TENON_IMPORT(loader, vkDestroyPipeline);
TENON_IMPORT(loader, vkDestroyPipelineCache);
TENON_IMPORT(loader, vkDestroyPipelineLayout);
TENON_IMPORT(loader, vkDestroyShaderModule);
TENON_IMPORT(loader, vkEndCommandBuffer);
TENON_IMPORT(loader, vkEnumerateDeviceExtensionProperties);
TENON_IMPORT(loader, vkEnumerateInstanceExtensionProperties);
TENON_IMPORT(loader, vkEnumeratePhysicalDevices);
TENON_IMPORT(loader, vkFreeCommandBuffers);
TENON_IMPORT(loader, vkFreeMemory);
TENON_IMPORT(loader, vkGetBufferMemoryRequirements);
TENON_IMPORT(loader, vkGetDeviceQueue);
TENON_IMPORT(loader, vkGetInstanceProcAddr);
TENON_IMPORT(loader, vkGetPhysicalDeviceFeatures2);
TENON_IMPORT(loader, vkGetPhysicalDeviceMemoryProperties);
TENON_IMPORT(loader, vkGetPhysicalDeviceProperties);
TENON_IMPORT(loader, vkGetPhysicalDeviceProperties2);
TENON_IMPORT(loader, vkGetPhysicalDeviceQueueFamilyProperties);
TENON_IMPORT(loader, vkGetPipelineCacheData);
TENON_IMPORT(loader, vkMapMemory);
TENON_IMPORT(loader, vkQueueSubmit);
TENON_IMPORT(loader, vkResetFences);
TENON_IMPORT(loader, vkUpdateDescriptorSets);
TENON_IMPORT(loader, vkWaitForFences);
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::vulkan
