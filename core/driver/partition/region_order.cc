#include "tenon/driver/region_order.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tenon::driver {
namespace {

// For each node, those that it leads to.
using Edges = std::vector<std::vector<NodeId>>;

// The order in which a depth-first search leaves the nodes.
std::vector<NodeId> finishing_order(const Edges& edges) {
  std::vector<NodeId> order;
  std::vector<bool> seen(edges.size());
  std::vector<std::pair<NodeId, size_t>> path;  // With the number of edges that were followed.
  const auto enter = [&](NodeId id) {
    if (!seen[id]) path.emplace_back(id, 0);
    seen[id] = true;
  };
  for (NodeId root = 0; root < edges.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      const NodeId id = path.back().first;
      if (const size_t edge = path.back().second++; edge < edges[id].size()) {
        enter(edges[id][edge]);
      } else {
        order.push_back(id);
        path.pop_back();
      }
    }
  }
  return order;
}

// The sets of nodes that all lead to each other, by Kosaraju's algorithm.
std::vector<std::vector<NodeId>> strong_components(const Edges& edges) {
  Edges reversed(edges.size());
  for (NodeId id = 0; id < edges.size(); ++id) {
    for (const NodeId next : edges[id]) reversed[next].push_back(id);
  }
  const std::vector<NodeId> order = finishing_order(edges);
  std::vector<std::vector<NodeId>> components;
  std::vector<bool> taken(edges.size());
  for (const NodeId root : std::views::reverse(order)) {
    if (taken[root]) continue;
    taken[root] = true;
    std::vector<NodeId> members{root};
    for (size_t i = 0; i < members.size(); ++i) {
      for (const NodeId id : reversed[members[i]]) {
        if (!taken[id]) members.push_back(id);
        taken[id] = true;
      }
    }
    components.push_back(std::move(members));
  }
  return components;
}

// A unit is a group, or several groups of one target that read each other. It is ready once all
// that it reads is in an earlier region, or is ready on the same target.
class RegionScheduler {
 public:
  RegionScheduler(const Edges& users, const std::vector<Placement>& places, size_t target_count)
      : users_(users),
        places_(places),
        units_(strong_components(edges_within_targets())),
        unit_of_(users.size()),
        awaited_(units_.size()),
        chains_(chains_of_regions()),
        ready_(target_count),
        longest_(target_count) {
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      for (const NodeId id : units_[unit]) unit_of_[id] = unit;
    }
    for (NodeId id = 0; id < users_.size(); ++id) {
      for (const NodeId user : users_[id]) {
        if (is_placed(id) && unit_of_[user] != unit_of_[id]) ++awaited_[unit_of_[user]];
      }
    }
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (awaited_[unit] == 0 && is_placed(units_[unit].front())) released_.push_back(unit);
    }
  }

  RegionOrder run() && {
    RegionOrder order;
    for (gather_released(); !longest_.empty(); gather_released()) {
      const size_t target = std::ranges::max_element(longest_) - longest_.begin();
      if (std::exchange(longest_[target], 0) == 0) break;
      std::vector<NodeId> nodes = std::exchange(ready_[target], {});
      std::ranges::sort(nodes);
      for (const NodeId id : nodes) {
        for (const NodeId user : users_[id]) {
          if (places_[user].target != target) satisfy(user);
        }
      }
      order.regions.emplace_back(target, std::move(nodes));
    }
    for (NodeId id = 0; id < users_.size() && !order.stuck; ++id) {
      if (awaited_[unit_of_[id]] > 0) order.stuck = id;
    }
    return order;
  }

 private:
  bool is_placed(NodeId id) const { return places_[id].group != nullptr; }

  // To a node's users on its own target, and to and from the first of its group.
  Edges edges_within_targets() const {
    Edges edges(users_.size());
    for (NodeId id = 0; id < users_.size(); ++id) {
      if (!is_placed(id)) continue;
      for (const NodeId user : users_[id]) {
        if (places_[user].target == places_[id].target) edges[id].push_back(user);
      }
      const NodeId first = places_[id].group->front();
      edges[id].push_back(first);
      edges[first].push_back(id);
    }
    return edges;
  }

  // For each node, the most regions along a path to an output.
  std::vector<size_t> chains_of_regions() const {
    std::vector<size_t> chains(users_.size(), 1);
    for (size_t id = users_.size(); id-- > 0;) {
      for (const NodeId user : users_[id]) {
        const size_t change = places_[user].target == places_[id].target ? 0 : 1;
        chains[id] = std::max(chains[id], chains[user] + change);
      }
    }
    return chains;
  }

  // One of the node's operands no longer holds its unit up.
  void satisfy(NodeId id) {
    if (--awaited_[unit_of_[id]] == 0) released_.push_back(unit_of_[id]);
  }

  void gather_released() {
    while (!released_.empty()) {
      const size_t unit = released_.back();
      released_.pop_back();
      for (const NodeId id : units_[unit]) {
        const size_t target = places_[id].target;
        ready_[target].push_back(id);
        longest_[target] = std::max(longest_[target], chains_[id]);
        for (const NodeId user : users_[id]) {
          if (places_[user].target == target && unit_of_[user] != unit) satisfy(user);
        }
      }
    }
  }

  const Edges& users_;
  const std::vector<Placement>& places_;
  std::vector<std::vector<NodeId>> units_;
  std::vector<size_t> unit_of_;
  std::vector<size_t> awaited_;  // For each unit, the operands that hold it up.
  std::vector<size_t> chains_;
  std::vector<size_t> released_;  // Units that are ready, but not yet in `ready_`.
  // For each target: the nodes of its next region, and their longest chain.
  std::vector<std::vector<NodeId>> ready_;
  std::vector<size_t> longest_;
};

}  // namespace

RegionOrder order_regions(const std::vector<std::vector<NodeId>>& users,
                          const std::vector<Placement>& places, size_t target_count) {
  return RegionScheduler(users, places, target_count).run();
}

}  // namespace tenon::driver
