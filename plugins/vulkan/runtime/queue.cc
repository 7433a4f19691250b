#include "runtime/queue.h"

#include <algorithm>
#include <cstring>

#include "runtime/module.h"
#include "tenon/abi/error.h"

namespace tenon::vulkan {
namespace {

// Bounds the memory that recordings hold when a model's dims keep changing.
constexpr size_t kMostRecordedCommands = 1 << 14;
constexpr VkDeviceSize kPlaceholderBytes = 256;

Range range_of(TenonSlice slice) {
  return static_cast<const Buffer*>(slice.memory)->range(slice.offset, slice.bytes);
}

}  // namespace

Queue::Queue(Device& device)
    : device_(device),
      command_pool_(device.handle(), vkCreateCommandPool,
                    VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                            .queueFamilyIndex = device.physical().queue_family},
                    "create a command pool"),
      fence_(device.handle(), vkCreateFence,
             VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence"),
      staging_(device.allocator()),
      placeholder_(device.allocator().device_buffer(kPlaceholderBytes)) {}

void Queue::write(TenonSlice to, const std::byte* from) {
  for (VkDeviceSize done = 0; done < to.bytes;) {
    const Staging::Piece piece = stage(to.bytes - done);
    copier_.copy(piece.host_memory, from + done, piece.range.bytes);
    add_copy({piece.range},
             {range_of({to.memory, to.offset + done, piece.range.bytes}), /*written=*/true});
    done += piece.range.bytes;
  }
}

void Queue::read(std::byte* to, TenonSlice from) {
  for (VkDeviceSize done = 0; done < from.bytes;) {
    const Staging::Piece piece = stage(from.bytes - done);
    add_copy({range_of({from.memory, from.offset + done, piece.range.bytes})},
             {piece.range, /*written=*/true, /*awaited=*/true});
    deliveries_.push_back({to + done, piece});
    done += piece.range.bytes;
  }
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  add_copy({range_of(from)}, {range_of(to), /*written=*/true});
}

void Queue::launch(const Pipeline& pipeline, const TenonLaunch& launch) {
  check_launch(pipeline, launch);
  // Each launch has a flag of its own, so that the flags order no launches.
  std::optional<Staging::Piece> flag;
  if (pipeline.signature.has_fault_flag) {
    flag = stage(sizeof(uint32_t));
    std::memset(flag->host_memory, 0, sizeof(uint32_t));
    fault_flags_.push_back(flag->host_memory);
  }
  for (size_t i = 0; i < launch.buffer_count; ++i) {
    if (launch.buffers[i].bytes == 0) {
      batch_.accesses.push_back({placeholder_.range(0, kPlaceholderBytes)});
    } else {
      batch_.accesses.push_back({range_of(launch.buffers[i]), pipeline.signature.written[i]});
    }
  }
  if (flag) batch_.accesses.push_back({flag->range, /*written=*/true, /*awaited=*/true});
  batch_.constants.insert(batch_.constants.end(), launch.scalars,
                          launch.scalars + launch.scalar_count);
  Batch::Command command{.pipeline = &pipeline,
                         .access_count = pipeline.signature.binding_count(),
                         .constant_count = pipeline.signature.dim_count};
  std::ranges::copy(launch.grid, command.grid);
  batch_.commands.push_back(command);
}

// The requirements checked at load cover all of this but open sizes. Vulkan itself would
// check none of it.
void Queue::check_launch(const Pipeline& pipeline, const TenonLaunch& launch) const {
  const VkPhysicalDeviceLimits& limits = device_.physical().limits();
  if (launch.buffer_count != pipeline.signature.written.size() ||
      launch.scalar_count != pipeline.signature.dim_count) {
    fail("the launch's arguments are not those of its kernel");
  }
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count)) {
    if (range_of(slice).bytes > limits.maxStorageBufferRange) {
      fail("the device cannot bind {} bytes, only {}; give smaller inputs, or use another target",
           slice.bytes, limits.maxStorageBufferRange);
    }
    if (slice.bytes != 0 && slice.offset % limits.minStorageBufferOffsetAlignment != 0) {
      fail("the device cannot bind {} bytes at offset {}", slice.bytes, slice.offset);
    }
  }
  for (const int64_t scalar : std::span(launch.scalars, launch.scalar_count)) {
    if (!std::in_range<int32_t>(scalar)) fail("the dim {} does not fit in 32 bits", scalar);
  }
  for (size_t axis = 0; axis < std::size(launch.grid); ++axis) {
    if (launch.grid[axis] > limits.maxComputeWorkGroupCount[axis]) {
      fail("the device cannot launch {} workgroups along axis {}", launch.grid[axis], axis);
    }
  }
}

void Queue::synchronize() {
  try {
    if (!batch_.commands.empty()) execute();
  } catch (...) {
    start_batch();
    throw;
  }
  start_batch();
}

void Queue::forget_recordings() {
  start_batch();
  recordings_.clear();
  recorded_commands_ = 0;
}

Staging::Piece Queue::stage(VkDeviceSize bytes) {
  if (const std::optional<Staging::Piece> piece = staging_.take(bytes)) return *piece;
  synchronize();
  return staging_.take(bytes).value();
}

void Queue::add_copy(const Batch::Access& from, const Batch::Access& to) {
  batch_.accesses.insert(batch_.accesses.end(), {from, to});
  batch_.commands.push_back({.access_count = 2});
}

const Recording& Queue::recording() {
  const auto known = std::ranges::find(recordings_, batch_, &Recording::batch);
  if (known != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, known);
    return *known;
  }
  while (recorded_commands_ > kMostRecordedCommands) {
    recorded_commands_ -= recordings_.back().batch().commands.size();
    recordings_.pop_back();
  }
  recordings_.emplace_front(device_.handle(), command_pool_.get(), batch_);
  recorded_commands_ += batch_.commands.size();
  return recordings_.front();
}

void Queue::execute() {
  VkFence fence = fence_.get();
  check(vkResetFences(device_.handle(), 1, &fence), "reset a fence");
  device_.submit(recording().commands(), fence);
  check(vkWaitForFences(device_.handle(), 1, &fence, VK_TRUE, UINT64_MAX), "finish the work");

  for (const std::byte* flag : fault_flags_) {
    uint32_t raised = 0;
    std::memcpy(&raised, flag, sizeof raised);
    if (raised != 0) fail("an index is out of range; check the values of the inputs");
  }
  for (const auto& [to, from] : deliveries_) copier_.copy(to, from.host_memory, from.range.bytes);
}

void Queue::start_batch() {
  batch_.clear();
  deliveries_.clear();
  fault_flags_.clear();
  staging_.reset();
}

}  // namespace tenon::vulkan
