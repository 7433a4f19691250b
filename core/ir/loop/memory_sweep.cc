#include "tenon/ir/memory_sweep.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

namespace tenon {
namespace {

// Allocations that grow as they must, and the gaps in them. If they cannot be sliced, each gap is a
// whole allocation.
class Heap {
 public:
  explicit Heap(const MemoryLimits& limits) : limits_(limits) {}

  MemoryPlan::Position take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0, 0});
    const auto [size, allocation, offset] = fit != by_size_.end() ? *fit : room_to_grow(bytes);
    erase_gap(allocation, offset);
    used_[allocation] = std::max(used_[allocation], offset + bytes);
    const int64_t end = end_of(offset, bytes);
    tops_[allocation] = std::max(tops_[allocation], end);
    if (limits_.sliceable && end < offset + size) add_gap(allocation, end, offset + size);
    return {allocation, offset};
  }

  void give_back(MemoryPlan::Position position, int64_t bytes) {
    auto [allocation, begin] = position;
    int64_t end = limits_.sliceable ? end_of(begin, bytes) : used_[allocation];
    if (const auto above = ends_.find({allocation, end}); above != ends_.end()) {
      erase_gap(allocation, std::exchange(end, above->second));
    }
    if (const auto below = gap_ending_at(allocation, begin)) erase_gap(allocation, begin = *below);
    add_gap(allocation, begin, end);
  }

  std::vector<int64_t> allocation_bytes() && { return std::move(used_); }

 private:
  using Gap = std::tuple<int64_t, size_t, int64_t>;  // Size, allocation and offset.

  int64_t end_of(int64_t offset, int64_t bytes) const {
    return std::min(align_up(offset + bytes, limits_.alignment), limits_.largest_allocation);
  }

  // Where a block goes that no gap holds. It may start in one.
  Gap room_to_grow(int64_t bytes) {
    if (!limits_.sliceable && !by_size_.empty()) return *by_size_.rbegin();
    if (limits_.sliceable && !tops_.empty()) {
      const size_t last = tops_.size() - 1;
      const int64_t offset = gap_ending_at(last, tops_[last]).value_or(tops_[last]);
      if (offset + bytes <= limits_.largest_allocation) return {0, last, offset};
    }
    used_.push_back(0);
    tops_.push_back(0);
    return {0, tops_.size() - 1, 0};
  }

  std::optional<int64_t> gap_ending_at(size_t allocation, int64_t end) const {
    const auto above = ends_.lower_bound({allocation, end});
    if (above == ends_.begin()) return std::nullopt;
    const auto& [start, its_end] = *std::prev(above);
    if (start.first != allocation || its_end != end) return std::nullopt;
    return start.second;
  }

  void add_gap(size_t allocation, int64_t begin, int64_t end) {
    ends_[{allocation, begin}] = end;
    by_size_.insert({end - begin, allocation, begin});
  }

  void erase_gap(size_t allocation, int64_t begin) {
    const auto gap = ends_.find({allocation, begin});
    if (gap == ends_.end()) return;
    by_size_.erase({gap->second - begin, allocation, begin});
    ends_.erase(gap);
  }

  MemoryLimits limits_;
  // For each allocation: the end of its highest block, without and with that block's padding.
  std::vector<int64_t> used_;
  std::vector<int64_t> tops_;
  // Each gap twice. The first is by allocation and offset.
  std::map<std::pair<size_t, int64_t>, int64_t> ends_;
  std::set<Gap> by_size_;
};

MemoryPlan sweep_forwards(std::span<const Block> blocks, const MemoryLimits& limits) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  // Of blocks that start together, the one that stays longest goes lowest.
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return std::tie(blocks[a].first, blocks[b].last, blocks[b].bytes, a) <
           std::tie(blocks[b].first, blocks[a].last, blocks[a].bytes, b);
  });
  Heap heap(limits);
  MemoryPlan plan{.positions = std::vector<MemoryPlan::Position>(blocks.size())};
  std::multimap<size_t, size_t> live;  // By last step.
  for (const size_t index : order) {
    for (; !live.empty() && live.begin()->first < blocks[index].first; live.erase(live.begin())) {
      const size_t ended = live.begin()->second;
      heap.give_back(plan.positions[ended], blocks[ended].bytes);
    }
    if (blocks[index].bytes == 0) continue;
    plan.positions[index] = heap.take(blocks[index].bytes);
    live.emplace(blocks[index].last, index);
  }
  plan.allocation_bytes = std::move(heap).allocation_bytes();
  // Empty blocks lie at the start of the first.
  if (plan.allocation_bytes.empty()) plan.allocation_bytes.push_back(0);
  return plan;
}

}  // namespace

MemoryPlan plan_by_sweeping(std::span<const Block> blocks, const MemoryLimits& limits) {
  std::vector<Block> reversed;
  for (const Block& block : blocks) reversed.push_back({block.bytes, ~block.last, ~block.first});
  MemoryPlan forwards = sweep_forwards(blocks, limits);
  MemoryPlan backwards = sweep_forwards(reversed, limits);
  return backwards.total_bytes() < forwards.total_bytes() ? std::move(backwards)
                                                          : std::move(forwards);
}

}  // namespace tenon
