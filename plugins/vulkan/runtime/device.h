// An open device, which a model's sessions share.
#pragma once

#include <mutex>
#include <string>

#include "runtime/memory.h"
#include "runtime/physical_device.h"
#include "tenon/sdk/disk_cache.h"

namespace tenon::vulkan {

class Device {
 public:
  // `wanted` is the `device` attribute.
  Device(const std::string& wanted, sdk::CacheSettings cache);

  VkDevice handle() const { return device_.get(); }
  const PhysicalDevice& physical() const { return physical_; }
  const std::string& description() const { return choice_.description; }
  const sdk::CacheSettings& cache() const { return cache_; }
  Allocator& allocator() { return allocator_; }

  // Threads may call this at once.
  void submit(VkCommandBuffer commands, VkFence done);

 private:
  struct Destroy {
    void operator()(VkDevice device) const { vkDestroyDevice(device, nullptr); }
  };

  sdk::CacheSettings cache_;
  DeviceChoice choice_;
  PhysicalDevice physical_;
  std::unique_ptr<std::remove_pointer_t<VkDevice>, Destroy> device_;
  Allocator allocator_;

  std::mutex queue_mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
};

}  // namespace tenon::vulkan
