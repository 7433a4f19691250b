// Gathers placed nodes into few regions, in an order in which they can run.
#pragma once

#include <optional>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::driver {

// A node's target, and the sorted nodes that must be in one region with it.
struct Placement {
  size_t target = 0;
  const std::vector<NodeId>* group = nullptr;  // Null for a node that is nowhere.
};

struct RegionOrder {
  // Each region's target and its sorted nodes.
  std::vector<std::pair<size_t, std::vector<NodeId>>> regions;
  // The first node that is in none, because its group waits for work that waits for a group.
  std::optional<NodeId> stuck;
};

// Each region takes all that its target can compute by then. The next is the one that starts the
// longest chain of regions. `users` are the graph's; a node that is nowhere may have no operands.
RegionOrder order_regions(const std::vector<std::vector<NodeId>>& users,
                          const std::vector<Placement>& places, size_t target_count);

}  // namespace tenon::driver
