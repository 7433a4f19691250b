// A batch as a command buffer, which may be submitted again and again.
#pragma once

#include <span>

#include "runtime/batch.h"

namespace tenon::vulkan {

// A barrier stands before a command whose memory overlaps that of a command since the last barrier,
// where either writes, and otherwise only after hundreds of commands. None is needed between
// batches: the fence that ends one makes its writes available, and the next submission makes them
// visible.
class Recording {
 public:
  Recording(VkDevice device, VkCommandPool pool, Batch batch);

  const Batch& batch() const { return batch_; }
  VkCommandBuffer commands() const { return commands_.get(); }

 private:
  using Accesses = std::span<const Batch::Access>;

  struct ReturnToPool {
    VkDevice device;
    VkCommandPool pool;
    void operator()(VkCommandBuffer buffer) const {
      vkFreeCommandBuffers(device, pool, 1, &buffer);
    }
  };

  void create_descriptor_pool();
  void record() const;
  void copy(const Range& from, const Range& to) const;
  void dispatch(const Batch::Command& command, Accesses accesses,
                std::span<const int32_t> constants) const;
  VkDescriptorSet describe(const Pipeline& pipeline, Accesses accesses) const;
  void barrier(VkPipelineStageFlags before_stages, VkAccessFlags before_accesses) const;

  VkDevice device_;
  Batch batch_;
  Owned<VkDescriptorPool, vkDestroyDescriptorPool> descriptors_;
  std::unique_ptr<std::remove_pointer_t<VkCommandBuffer>, ReturnToPool> commands_;
};

}  // namespace tenon::vulkan
