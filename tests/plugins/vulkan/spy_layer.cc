// A Vulkan layer that logs calls to $SPY_LOG, and makes llvmpipe look like other devices.
//
//   SPY_FLAW=no-devices      There is no device.
//   SPY_FLAW=no-features     It lacks every optional type.
//   SPY_FLAW=no-nans         It lacks the float controls.
//   SPY_FLAW=truncates       It cannot be told to round to nearest.
//   SPY_FLAW=inexact         It divides by a reciprocal. That and its roots are 2 units too small.
//   SPY_FLAW=subnormals      It promises to keep subnormal floats, which it otherwise does not.
//   SPY_FLAW=newer           It has VK_KHR_shader_float_controls2 and VK_KHR_portability_subset.
//                            Its shaders are never compiled.
//   SPY_FLAW=old             It has Vulkan 1.1.
//   SPY_FLAW=lost            Submissions find it lost.
//   SPY_FLAW=no-barriers     Barriers are dropped.
//   SPY_FLAW=other-driver    Its driver has another version.
//   SPY_FLAW=discrete        The host cannot map its memory. A second device is a discrete GPU.
//   SPY_MEMORY=N             Allocations fail once they add up to N bytes.
//   SPY_ALLOCATIONS=N        Its limit on the number of allocations.
//
// The last shader that it was given is kept as $SPY_LOG.spv.
#include <vulkan/vk_layer.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/function.h"

namespace {

#define INSTANCE_CALLS(X)                                  \
  X(vkCreateDevice, create_device)                         \
  X(vkEnumerateDeviceExtensionProperties, list_extensions) \
  X(vkEnumeratePhysicalDevices, list_devices)              \
  X(vkGetPhysicalDeviceFeatures2, get_features)            \
  X(vkGetPhysicalDeviceMemoryProperties, get_memory_types) \
  X(vkGetPhysicalDeviceProperties, get_properties)         \
  X(vkGetPhysicalDeviceProperties2, get_more_properties)

#define DEVICE_CALLS(X)                              \
  X(vkAllocateMemory, allocate)                      \
  X(vkBeginCommandBuffer, record)                    \
  X(vkCmdCopyBuffer, copy)                           \
  X(vkCmdDispatch, dispatch)                         \
  X(vkCmdPipelineBarrier, barrier)                   \
  X(vkCreatePipelineCache, create_cache)             \
  X(vkCreateShaderModule, create_shader)             \
  X(vkGetBufferMemoryRequirements, get_buffer_needs) \
  X(vkQueueSubmit, submit)

// The layer below. It is the same for all of a process's instances and devices.
struct {
#define DECLARE(call, ours) PFN_##call ours;
  INSTANCE_CALLS(DECLARE)
  DEVICE_CALLS(DECLARE)
  PFN_vkGetInstanceProcAddr find_instance_call;
  PFN_vkGetDeviceProcAddr find_device_call;
} next;

VkPhysicalDevice second_device;
uint64_t allocated_bytes;

constexpr VkExtensionProperties kNewerExtensions[] = {{"VK_KHR_shader_float_controls2", 1},
                                                      {"VK_KHR_portability_subset", 1}};
constexpr auto kFloatControls2Features = static_cast<VkStructureType>(1000528000);

// The types of a discrete GPU. Both stand for llvmpipe's only one.
enum MemoryType : uint32_t { HostMemory, DeviceMemory };

bool has_flaw(std::string_view flaw) {
  const char* chosen = std::getenv("SPY_FLAW");
  return chosen != nullptr && chosen == flaw;
}

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

void note(const char* event) {
  FILE* log = std::fopen(std::getenv("SPY_LOG"), "a");
  std::fprintf(log, "%s\n", event);
  std::fclose(log);
}

template <typename Structure>
Structure* find_in_chain(const void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Structure*>(link);
}

// Returns this layer's link, and leaves the next one for the layer below.
template <typename Info>
auto take_link(const void* chain, VkStructureType type) {
  auto* info = find_in_chain<Info>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_in_chain<Info>(info->pNext, type);
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  next.find_instance_call = take_link<VkLayerInstanceCreateInfo>(
                                info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                                ->pfnNextGetInstanceProcAddr;
  note("instance");
  if ((info->flags & VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR) != 0) note("portable");
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      next.find_instance_call(nullptr, "vkCreateInstance"))(info, allocator, instance);
  if (result != VK_SUCCESS) return result;
#define FIND_IN_INSTANCE(call, ours) \
  next.ours = reinterpret_cast<PFN_##call>(next.find_instance_call(*instance, #call));
  INSTANCE_CALLS(FIND_IN_INSTANCE)
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  next.find_device_call =
      take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  VkDeviceCreateInfo real = *info;
  if (has_flaw("newer")) {
    for (uint32_t i = 0; i < info->enabledExtensionCount; ++i)
      note(info->ppEnabledExtensionNames[i]);
    real.enabledExtensionCount = 0;
  }
  const VkResult result = next.create_device(physical, &real, allocator, device);
  if (result != VK_SUCCESS) return result;
#define FIND_IN_DEVICE(call, ours) \
  next.ours = reinterpret_cast<PFN_##call>(next.find_device_call(*device, #call));
  DEVICE_CALLS(FIND_IN_DEVICE)
  return result;
}

VkResult list_devices(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  const VkResult result = next.list_devices(instance, count, devices);
  if (has_flaw("no-devices")) *count = 0;
  if (devices != nullptr && *count > 1) second_device = devices[1];
  return result;
}

VkResult list_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                         VkExtensionProperties* extensions) {
  if (!has_flaw("newer")) return next.list_extensions(device, layer, count, extensions);
  *count = std::size(kNewerExtensions);
  if (extensions != nullptr) std::memcpy(extensions, kNewerExtensions, sizeof kNewerExtensions);
  return VK_SUCCESS;
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  next.get_properties(device, properties);
  uint32_t& allocations = properties->limits.maxMemoryAllocationCount;
  allocations = setting("SPY_ALLOCATIONS", allocations);
  if (has_flaw("old")) properties->apiVersion = VK_API_VERSION_1_1;
  if (has_flaw("other-driver")) ++properties->driverVersion;
  if (has_flaw("discrete") && device == second_device) {
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    std::strcpy(properties->deviceName, "Spy GPU");
  }
}

void get_more_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  next.get_more_properties(device, properties);
  auto* newer = find_in_chain<VkPhysicalDeviceVulkan12Properties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
  if (newer == nullptr) return;
  if (has_flaw("no-nans")) newer->shaderSignedZeroInfNanPreserveFloat32 = VK_FALSE;
  if (has_flaw("truncates")) newer->shaderRoundingModeRTEFloat32 = VK_FALSE;
  newer->shaderDenormPreserveFloat16 = newer->shaderDenormPreserveFloat32 =
      newer->shaderDenormPreserveFloat64 = has_flaw("subnormals") ? VK_TRUE : VK_FALSE;
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  next.get_features(device, features);
  if (auto* controls = find_in_chain<VkBaseOutStructure>(features, kFloatControls2Features);
      controls != nullptr && has_flaw("newer")) {
    *reinterpret_cast<VkBool32*>(controls + 1) = VK_TRUE;
  }
  if (!has_flaw("no-features")) return;
  features->features.shaderFloat64 = features->features.shaderInt64 = VK_FALSE;
  find_in_chain<VkPhysicalDeviceVulkan11Features>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)
      ->storageBuffer16BitAccess = VK_FALSE;
  find_in_chain<VkPhysicalDeviceVulkan12Features>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
      ->storageBuffer8BitAccess = VK_FALSE;
}

void get_memory_types(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  next.get_memory_types(device, memory);
  if (!has_flaw("discrete")) return;
  memory->memoryTypeCount = 2;
  memory->memoryTypes[HostMemory] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                     VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
  memory->memoryTypes[DeviceMemory] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
}

void get_buffer_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  next.get_buffer_needs(device, buffer, needs);
  if (has_flaw("discrete")) needs->memoryTypeBits = 1 << HostMemory | 1 << DeviceMemory;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  allocated_bytes += info->allocationSize;
  if (allocated_bytes > setting("SPY_MEMORY", UINT64_MAX)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  note(info->memoryTypeIndex == DeviceMemory ? "allocate-on-device" : "allocate");
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  return next.allocate(device, &real, allocator, memory);
}

VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkPipelineCache* cache) {
  note(info->initialDataSize == 0 ? "empty-cache" : "filled-cache");
  return next.create_cache(device, info, allocator, cache);
}

// a / b becomes a * (k / b), and sqrt(a) becomes k * sqrt(a), where k is 1 - 2^-23.
std::vector<uint32_t> make_inexact(const uint32_t* code, const uint32_t* end) {
  enum : uint32_t { ExtInst = 12, TypeFloat = 22, Constant = 43, Mul = 133, Div = 136, Sqrt = 31 };
  constexpr size_t kHeaderWords = 5;
  constexpr size_t kNextId = 3;
  std::vector<uint32_t> words(code, code + kHeaderWords);
  const auto add = [&](uint32_t op, std::vector<uint32_t> operands) {
    words.push_back((operands.size() + 1) << 16 | op);
    words.insert(words.end(), operands.begin(), operands.end());
  };
  std::map<uint32_t, uint32_t> factor_by_type;
  for (const uint32_t* at = code + kHeaderWords; at < end; at += *at >> 16) {
    const uint32_t op = *at & 0xffff;
    if (op == Div) {
      const uint32_t reciprocal = words[kNextId]++;
      add(Div, {at[1], reciprocal, factor_by_type.at(at[1]), at[4]});
      add(Mul, {at[1], at[2], at[3], reciprocal});
    } else if (op == ExtInst && at[4] == Sqrt) {
      const uint32_t root = words[kNextId]++;
      add(ExtInst, {at[1], root, at[3], Sqrt, at[5]});
      add(Mul, {at[1], at[2], factor_by_type.at(at[1]), root});
    } else {
      words.insert(words.end(), at, at + (*at >> 16));
    }
    if (op != TypeFloat) continue;
    const uint32_t factor = factor_by_type[at[1]] = words[kNextId]++;
    if (at[2] == 32) add(Constant, {at[1], factor, 0x3f7ffffe});
    if (at[2] == 64) add(Constant, {at[1], factor, 0xc0000000, 0x3fefffff});
  }
  return words;
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkShaderModule* shader) {
  std::ofstream(std::string(std::getenv("SPY_LOG")) + ".spv", std::ios::binary)
      .write(reinterpret_cast<const char*>(info->pCode), info->codeSize);
  if (has_flaw("newer")) return VK_ERROR_OUT_OF_HOST_MEMORY;
  if (!has_flaw("inexact")) return next.create_shader(device, info, allocator, shader);
  const std::vector<uint32_t> words =
      make_inexact(info->pCode, info->pCode + (info->codeSize / sizeof(uint32_t)));
  VkShaderModuleCreateInfo changed = *info;
  changed.codeSize = words.size() * sizeof(uint32_t);
  changed.pCode = words.data();
  return next.create_shader(device, &changed, allocator, shader);
}

VkResult record(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  note("record");
  return next.record(commands, info);
}

void copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
          const VkBufferCopy* regions) {
  note("copy");
  next.copy(commands, from, to, count, regions);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  note("dispatch");
  next.dispatch(commands, x, y, z);
}

void barrier(VkCommandBuffer commands, VkPipelineStageFlags after, VkPipelineStageFlags before,
             VkDependencyFlags flags, uint32_t global_count, const VkMemoryBarrier* globals,
             uint32_t buffer_count, const VkBufferMemoryBarrier* buffers, uint32_t image_count,
             const VkImageMemoryBarrier* images) {
  note(before == VK_PIPELINE_STAGE_HOST_BIT ? "host-barrier" : "barrier");
  if (has_flaw("no-barriers")) return;
  next.barrier(commands, after, before, flags, global_count, globals, buffer_count, buffers,
               image_count, images);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  note("submit");
  return has_flaw("lost") ? VK_ERROR_DEVICE_LOST : next.submit(queue, count, batches, fence);
}

#define OFFER(call, ours) \
  if (std::strcmp(name, #call) == 0) return reinterpret_cast<PFN_vkVoidFunction>(PFN_##call{ours});

PFN_vkVoidFunction find_device_call(VkDevice device, const char* name) {
  OFFER(vkGetDeviceProcAddr, find_device_call)
  DEVICE_CALLS(OFFER)
  return next.find_device_call(device, name);
}

PFN_vkVoidFunction find_instance_call(VkInstance instance, const char* name) {
  OFFER(vkGetInstanceProcAddr, find_instance_call)
  OFFER(vkCreateInstance, create_instance)
  INSTANCE_CALLS(OFFER)
  return next.find_instance_call == nullptr ? nullptr : next.find_instance_call(instance, name);
}

}  // namespace

TENON_EXPORT VkResult spy_negotiate(VkNegotiateLayerInterface* interface) {
  interface->pfnGetInstanceProcAddr = find_instance_call;
  interface->pfnGetDeviceProcAddr = find_device_call;
  interface->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
