// One session's work on a device.
#pragma once

#include <list>
#include <vector>

#include "runtime/device.h"
#include "runtime/recording.h"
#include "runtime/staging.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/host_copier.h"

namespace tenon::vulkan {

// Work is gathered until the host needs a result, and is then submitted as one command buffer. A
// batch equal to an earlier one replays that one's recording, and allocates nothing.
class Queue {
 public:
  explicit Queue(Device& device);

  void borrow(const TenonThreadPool& pool) { copier_ = sdk::HostCopier(pool); }
  void write(TenonSlice to, const std::byte* from);
  void read(std::byte* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void launch(const Pipeline& pipeline, const TenonLaunch& launch);
  void synchronize();

  // Call it before a pipeline that the queue has launched is destroyed.
  void forget_recordings();

 private:
  struct Delivery {
    std::byte* to;
    Staging::Piece from;
  };

  // It may synchronise, to make room.
  Staging::Piece stage(VkDeviceSize bytes);
  void add_copy(const Batch::Access& from, const Batch::Access& to);
  void check_launch(const Pipeline& pipeline, const TenonLaunch& launch) const;
  const Recording& recording();
  void execute();
  void start_batch();

  Device& device_;
  Owned<VkCommandPool, vkDestroyCommandPool> command_pool_;
  Owned<VkFence, vkDestroyFence> fence_;
  Staging staging_;
  sdk::HostCopier copier_;
  // Stands for slices of no bytes, which cannot be bound.
  Buffer placeholder_;

  Batch batch_;
  std::vector<Delivery> deliveries_;
  // Words that kernels set when an index is out of range.
  std::vector<const std::byte*> fault_flags_;

  // The most recently used comes first.
  std::list<Recording> recordings_;
  size_t recorded_commands_ = 0;
};

}  // namespace tenon::vulkan
