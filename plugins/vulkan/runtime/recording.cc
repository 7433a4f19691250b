#include "runtime/recording.h"

#include <algorithm>

#include "runtime/module.h"

namespace tenon::vulkan {
namespace {

constexpr VkPipelineStageFlags kDeviceStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kDeviceReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
constexpr VkAccessFlags kDeviceWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
// Each command is compared with all since the last barrier, which must not take quadratic time.
constexpr ptrdiff_t kMostAccessesBetweenBarriers = 1024;

bool conflict(const Batch::Access& a, const Batch::Access& b) {
  return (a.written || b.written) && a.range.buffer == b.range.buffer &&
         a.range.offset < b.range.offset + b.range.bytes &&
         b.range.offset < a.range.offset + a.range.bytes;
}

}  // namespace

Recording::Recording(VkDevice device, VkCommandPool pool, Batch batch)
    : device_(device), batch_(std::move(batch)), commands_(nullptr, {device, pool}) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  check(vkAllocateCommandBuffers(device_, &info, &buffer), "create a command buffer");
  commands_.reset(buffer);
  create_descriptor_pool();
  record();
}

void Recording::create_descriptor_pool() {
  uint32_t sets = 0;
  VkDescriptorPoolSize size{.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  for (const Batch::Command& command : batch_.commands) {
    if (command.pipeline == nullptr) continue;
    ++sets;
    size.descriptorCount += command.access_count;
  }
  if (sets == 0) return;
  const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = sets,
                                        .poolSizeCount = 1,
                                        .pPoolSizes = &size};
  descriptors_ = {device_, vkCreateDescriptorPool, info, "create a descriptor pool"};
}

void Recording::record() const {
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands(), &begin), "record commands");

  auto next_access = batch_.accesses.begin();
  auto next_constant = batch_.constants.begin();
  auto first_since_barrier = next_access;
  for (const Batch::Command& command : batch_.commands) {
    const Accesses accesses(next_access, command.access_count);
    if (next_access - first_since_barrier > kMostAccessesBetweenBarriers ||
        std::find_first_of(first_since_barrier, next_access, accesses.begin(), accesses.end(),
                           conflict) != next_access) {
      barrier(kDeviceStages, kDeviceReads | kDeviceWrites);
      first_since_barrier = next_access;
    }
    if (command.pipeline == nullptr) {
      copy(accesses[0].range, accesses[1].range);
    } else {
      dispatch(command, accesses, {next_constant, command.constant_count});
    }
    next_access += command.access_count;
    next_constant += command.constant_count;
  }
  // A fence alone does not make the device's writes visible to the host.
  if (std::ranges::any_of(batch_.accesses, &Batch::Access::awaited)) {
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  }
  check(vkEndCommandBuffer(commands()), "record commands");
}

void Recording::copy(const Range& from, const Range& to) const {
  const VkBufferCopy region{from.offset, to.offset, from.bytes};
  vkCmdCopyBuffer(commands(), from.buffer, to.buffer, 1, &region);
}

void Recording::dispatch(const Batch::Command& command, Accesses accesses,
                         std::span<const int32_t> constants) const {
  const Pipeline& pipeline = *command.pipeline;
  VkDescriptorSet set = describe(pipeline, accesses);
  vkCmdBindPipeline(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  vkCmdBindDescriptorSets(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1,
                          &set, 0, nullptr);
  if (!constants.empty()) {
    vkCmdPushConstants(commands(), pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                       constants.size_bytes(), constants.data());
  }
  vkCmdDispatch(commands(), command.grid[0], command.grid[1], command.grid[2]);
}

VkDescriptorSet Recording::describe(const Pipeline& pipeline, Accesses accesses) const {
  VkDescriptorSetLayout layout = pipeline.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptors_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vkAllocateDescriptorSets(device_, &info, &set), "create a descriptor set");
  for (uint32_t binding = 0; binding < accesses.size(); ++binding) {
    const Range& range = accesses[binding].range;
    const VkDescriptorBufferInfo buffer{range.buffer, range.offset, range.bytes};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = binding,
                                     .descriptorCount = 1,
                                     .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     .pBufferInfo = &buffer};
    vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
  }
  return set;
}

void Recording::barrier(VkPipelineStageFlags before_stages, VkAccessFlags before_accesses) const {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = kDeviceWrites,
                               .dstAccessMask = before_accesses};
  vkCmdPipelineBarrier(commands(), kDeviceStages, before_stages, 0, 1, &memory, 0, nullptr, 0,
                       nullptr);
}

}  // namespace tenon::vulkan
