#include "tenon/runtime/workspace.h"

#include <algorithm>
#include <cstring>

namespace tenon::runtime {

using artifact::AllocationKind;

namespace {

bool is_cache(const artifact::ProgramT& program, size_t allocation) {
  return std::ranges::any_of(program.states, [&](const auto& state) {
    return state->grows && program.slices[state->current].allocation() == allocation;
  });
}

}  // namespace

Workspace::Workspace(const Model& model)
    : model_(model), blocks_(model.program().allocations.size()) {
  model.require_devices();
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const artifact::AllocationT& allocation = *model.program().allocations[i];
    const bool is_own =
        allocation.kind == AllocationKind::Workspace || allocation.kind == AllocationKind::State;
    if (is_own && !allocation.grows) blocks_[i] = allocate(i, allocation.bytes);
  }
}

Workspace::Block Workspace::allocate(size_t allocation, uint64_t bytes) const {
  const artifact::AllocationT& planned = *model_.program().allocations[allocation];
  Block block{.bytes = bytes};
  if (const Device* device = model_.device(planned.target)) {
    block.on_device = device->allocate(bytes);
    block.memory = block.on_device.get();
    return block;
  }
  // Were they all to start on a page, a kernel's loads would wait for its stores to other buffers.
  constexpr uint64_t kStagger = 9 * artifact::kAlignment;
  const uint64_t start = planned.grows ? allocation * kStagger % artifact::kPageBytes : 0;
  block.on_host = Mapping::of_zeros(start + bytes, is_cache(model_.program(), allocation)
                                                       ? Mapping::Use::Partial
                                                       : Mapping::Use::Whole);
  block.memory = block.on_host.data() + start;
  return block;
}

// Room to spare keeps a size that creeps up from allocating in every run. On the host it costs
// nothing until it is used.
void Workspace::grow(size_t allocation, uint64_t bytes, uint64_t kept) {
  constexpr uint64_t kMostSpareBytes = uint64_t{1} << 30;
  Block& block = blocks_[allocation];
  const Device* device = model_.device(model_.program().allocations[allocation]->target);
  uint64_t room = bytes + std::min(bytes, kMostSpareBytes);
  if (device != nullptr) {
    device->require_allocation(bytes);
    room = std::min(std::max(bytes, block.bytes + (block.bytes / 4)),
                    device->info().largest_allocation);
  }
  kept = device == nullptr ? std::min(kept, block.bytes) : 0;
  if (kept == 0) block = {};
  Block larger = allocate(allocation, room);
  if (kept != 0) std::memcpy(larger.memory, block.memory, kept);
  block = std::move(larger);
}

}  // namespace tenon::runtime
