#include "tenon/ir/memory_plan.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/ir/memory_sweep.h"

namespace tenon {
namespace {

using Order = std::vector<size_t>;

// Refinement stops once it has placed this many blocks, or has made this many rounds.
constexpr size_t kRefinementPlacements = 200'000;
constexpr size_t kRefinementRounds = 64;
// The same for the random search from one order.
constexpr size_t kSearchPlacements = 100'000;
constexpr size_t kSearchRounds = 500;
// A block that is live with many others takes longer to place, and counts once for each so many.
constexpr size_t kNeighboursOfAPlacement = 32;
// Placing blocks in a chosen order takes time for each pair that is live together. Past both of
// these, in all and for each block, a sweep lays them out instead.
constexpr size_t kMostPairs = size_t{1} << 21;
constexpr size_t kMostPairsOfABlock = 256;

constexpr int64_t kAddressSpaceBytes = int64_t{1} << 60;

// No layout is higher than one that gives each block the room of the largest, so after this check
// no sum of sizes overflows.
void check_sizes(std::span<const Block> blocks) {
  for (const Block& block : blocks) {
    if (block.bytes <= kAddressSpaceBytes / std::ssize(blocks)) continue;
    fail("{} buffers, of which one has {} bytes, are too large to lay out; lower the dims' bounds",
         blocks.size(), block.bytes);
  }
}

template <typename Key>
Order sorted_by(size_t count, const Key& key) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(key(i), i); });
  return order;
}

// The blocks that have been placed, in an interval tree. Its leaves are all blocks in the order of
// their first steps; each node holds the step past the last at which a placed block below is live.
class PlacedBlocks {
 public:
  explicit PlacedBlocks(std::span<const Block> blocks)
      : blocks_(blocks),
        by_first_(sorted_by(blocks.size(), [&](size_t i) { return blocks[i].first; })),
        width_(std::bit_ceil(blocks.size())),
        leaves_(blocks.size()),
        ends_(2 * width_) {
    for (size_t rank = 0; rank < blocks.size(); ++rank) leaves_[by_first_[rank]] = width_ + rank;
  }

  void add(size_t block) {
    for (size_t node = leaves_[block]; node > 0; node /= 2) {
      ends_[node] = std::max(ends_[node], blocks_[block].last + 1);
    }
  }

  std::vector<size_t> live_with(const Block& block) const {
    std::vector<size_t> found;
    collect(block, 1, width_, found);
    return found;
  }

 private:
  void collect(const Block& block, size_t node, size_t span, std::vector<size_t>& found) const {
    if (ends_[node] <= block.first) return;
    const size_t earliest = by_first_[(node * span) - width_];
    if (blocks_[earliest].first > block.last) return;
    if (span == 1) {
      found.push_back(earliest);
      return;
    }
    collect(block, 2 * node, span / 2, found);
    collect(block, (2 * node) + 1, span / 2, found);
  }

  std::span<const Block> blocks_;
  Order by_first_;
  size_t width_;
  std::vector<size_t> leaves_;
  std::vector<size_t> ends_;
};

// Allocations lie end to end in one range of addresses, and no block crosses from one to the next.
class AddressSpace {
 public:
  using Range = std::pair<int64_t, int64_t>;

  explicit AddressSpace(const MemoryLimits& limits)
      : limits_(limits),
        stride_(
            align_up(std::min(limits.largest_allocation, kAddressSpaceBytes), limits.alignment)) {}

  // The start of the smallest gap among `taken` that holds `bytes`, or else the address above them.
  int64_t best_fit(std::vector<Range> taken, int64_t bytes) const {
    std::ranges::sort(taken);
    std::optional<Range> best;  // Size and address.
    int64_t free = 0;
    for (const auto& [begin, end] : taken) {
      const int64_t address = first_fit(free, bytes);
      const Range gap{begin - address, address};
      if (gap.first >= bytes && (!best || gap < *best)) best = gap;
      free = std::max(free, end);
    }
    return best ? best->second : first_fit(free, bytes);
  }

  MemoryPlan::Position position(int64_t address) const {
    return {static_cast<size_t>(address / stride_), address % stride_};
  }

 private:
  int64_t first_fit(int64_t from, int64_t bytes) const {
    const int64_t address = align_up(from, limits_.alignment);
    const bool fits = (address % stride_) + bytes <= limits_.largest_allocation;
    return fits ? address : align_up(address, stride_);
  }

  MemoryLimits limits_;
  int64_t stride_;
};

MemoryPlan plan_in_order(std::span<const Block> blocks, const Order& order,
                         const MemoryLimits& limits) {
  const AddressSpace space(limits);
  PlacedBlocks placed(blocks);
  std::vector<AddressSpace::Range> ranges(blocks.size());
  MemoryPlan plan{.positions = std::vector<MemoryPlan::Position>(blocks.size())};
  for (const size_t index : order) {
    const int64_t bytes = blocks[index].bytes;
    std::vector<AddressSpace::Range> taken;
    if (bytes > 0) {
      for (const size_t other : placed.live_with(blocks[index])) taken.push_back(ranges[other]);
      placed.add(index);
    }
    const int64_t address = space.best_fit(std::move(taken), bytes);
    ranges[index] = {address, address + bytes};

    const auto [allocation, offset] = plan.positions[index] = space.position(address);
    std::vector<int64_t>& sizes = plan.allocation_bytes;
    sizes.resize(std::max(sizes.size(), allocation + 1));
    sizes[allocation] = std::max(sizes[allocation], offset + bytes);
  }
  return plan;
}

std::vector<int64_t> live_bytes_by_step(std::span<const Block> blocks) {
  std::vector<int64_t> live(1);
  for (const Block& block : blocks) {
    live.resize(std::max(live.size(), block.last + 2));
    live[block.first] += block.bytes;
    live[block.last + 1] -= block.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return live;
}

// About how many pairs of blocks are live together.
size_t live_pairs(std::span<const Block> blocks) {
  std::vector<Block> counted(blocks.begin(), blocks.end());
  for (Block& block : counted) block.bytes = 1;
  const std::vector<int64_t> live = live_bytes_by_step(counted);
  size_t pairs = 0;
  for (const Block& block : blocks) pairs += live[block.first];
  return pairs;
}

// What placing all the blocks once counts as, which is at least 1.
size_t placements(std::span<const Block> blocks) {
  return std::max({size_t{1}, blocks.size(), live_pairs(blocks) / kNeighboursOfAPlacement});
}

// For each block, the most bytes that are live during one of its steps.
std::vector<int64_t> pressures(std::span<const Block> blocks) {
  const std::vector<int64_t> live = live_bytes_by_step(blocks);
  std::vector<int64_t> pressure(blocks.size());
  // Of the steps so far, those that are fuller than all after them.
  std::vector<size_t> peaks;
  size_t step = 0;
  for (const size_t i : sorted_by(blocks.size(), [&](size_t each) { return blocks[each].last; })) {
    for (; step <= blocks[i].last; ++step) {
      while (!peaks.empty() && live[peaks.back()] <= live[step]) peaks.pop_back();
      peaks.push_back(step);
    }
    pressure[i] = live[*std::ranges::lower_bound(peaks, blocks[i].first)];
  }
  return pressure;
}

// Largest first; largest in size times lifetime first; those of the fullest steps first; as made.
std::vector<Order> starting_orders(std::span<const Block> blocks) {
  const std::vector<int64_t> pressure = pressures(blocks);
  const auto steps = [&](size_t i) {
    return static_cast<double>(blocks[i].last - blocks[i].first + 1);
  };
  const size_t count = blocks.size();
  return {
      sorted_by(count, [&](size_t i) { return std::pair(-blocks[i].bytes, blocks[i].first); }),
      sorted_by(count, [&](size_t i) { return -static_cast<double>(blocks[i].bytes) * steps(i); }),
      sorted_by(count, [&](size_t i) { return std::pair(-pressure[i], -blocks[i].bytes); }),
      sorted_by(count, [&](size_t i) { return std::pair(blocks[i].first, -steps(i)); }),
  };
}

// Whether the block reaches the top of the last allocation.
bool is_highest(std::span<const Block> blocks, const MemoryPlan& plan, size_t block) {
  const auto [allocation, offset] = plan.positions[block];
  return allocation + 1 == plan.allocation_bytes.size() &&
         offset + blocks[block].bytes == plan.allocation_bytes.back();
}

void promote_highest(std::span<const Block> blocks, const MemoryPlan& plan, Order& order) {
  Order highest;
  Order others;
  for (const size_t i : order) (is_highest(blocks, plan, i) ? highest : others).push_back(i);
  std::ranges::copy(others, std::ranges::copy(highest, order.begin()).out);
}

// Promotion can go round in circles. This instead reorders a few neighbours of a block that lies
// too high, and keeps each change that is no worse. The generator's sequence is the same
// everywhere.
MemoryPlan search(std::span<const Block> blocks, Order order, const MemoryLimits& limits,
                  int64_t good_enough) {
  std::mt19937 random;
  const auto pick = [&](const auto& wanted) {
    Order found;
    std::ranges::copy_if(order, std::back_inserter(found), wanted);
    return found[random() % found.size()];
  };
  const auto pick_live_with = [&](size_t block) {
    return pick([&](size_t i) {
      return blocks[i].first <= blocks[block].last && blocks[block].first <= blocks[i].last;
    });
  };
  MemoryPlan best = plan_in_order(blocks, order, limits);
  const size_t rounds = std::min(kSearchRounds, kSearchPlacements / placements(blocks));
  for (size_t round = 0; round < rounds && best.total_bytes() > good_enough; ++round) {
    const size_t high = pick([&](size_t i) { return is_highest(blocks, best, i); });
    Order changed = order;
    for (size_t moves = 1 + (random() % 3); moves > 0; --moves) {
      const size_t moved = pick_live_with(high);
      const size_t beside = pick_live_with(moved);
      if (beside == moved) continue;
      std::erase(changed, moved);
      changed.insert(std::ranges::find(changed, beside) + (random() % 2 == 0 ? 0 : 1), moved);
    }
    MemoryPlan plan = plan_in_order(blocks, changed, limits);
    if (plan.total_bytes() > best.total_bytes()) continue;
    best = std::move(plan);
    order = std::move(changed);
  }
  return best;
}

}  // namespace

int64_t MemoryPlan::total_bytes() const {
  return std::accumulate(allocation_bytes.begin(), allocation_bytes.end(), int64_t{0});
}

MemoryPlan plan_memory(std::span<const Block> blocks, const MemoryLimits& limits) {
  check_sizes(blocks);
  if (live_pairs(blocks) > std::max(kMostPairs, kMostPairsOfABlock * blocks.size())) {
    return plan_by_sweeping(blocks, limits);
  }
  if (!limits.sliceable) {
    int64_t largest = 1;
    for (const Block& block : blocks) largest = std::max(largest, block.bytes);
    return plan_in_order(blocks, starting_orders(blocks).front(), {largest, largest});
  }
  std::vector<Block> padded(blocks.begin(), blocks.end());
  for (Block& block : padded) block.bytes = align_up(block.bytes, limits.alignment);
  const int64_t good_enough = peak_live_bytes(padded);

  std::vector<Order> orders = starting_orders(blocks);
  const size_t placements_a_round = orders.size() * placements(blocks);
  const size_t rounds = 1 + std::min(kRefinementRounds, kRefinementPlacements / placements_a_round);
  std::optional<MemoryPlan> best;
  for (size_t attempt = 0; attempt < rounds * orders.size(); ++attempt) {
    Order& order = orders[attempt % orders.size()];
    MemoryPlan plan = plan_in_order(blocks, order, limits);
    if (plan.total_bytes() <= good_enough) return plan;
    promote_highest(blocks, plan, order);
    if (!best || plan.total_bytes() < best->total_bytes()) best = std::move(plan);
  }
  for (Order& order : starting_orders(blocks)) {
    if (best->total_bytes() <= good_enough) break;
    MemoryPlan plan = search(blocks, std::move(order), limits, good_enough);
    if (plan.total_bytes() < best->total_bytes()) best = std::move(plan);
  }
  return std::move(*best);
}

int64_t peak_live_bytes(std::span<const Block> blocks) {
  check_sizes(blocks);
  return std::ranges::max(live_bytes_by_step(blocks));
}

}  // namespace tenon
