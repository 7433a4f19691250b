#include "tenon/driver/partition.h"

#include <algorithm>
#include <set>

#include "tenon/ir/rewrite.h"

namespace tenon::driver {

std::string node_name(const Graph& graph, NodeId id) {
  return graph[id].origin.empty() ? fmt::format("%{}", id) : graph[id].origin;
}

void RefusalList::add(const std::string& target, const std::string& reason,
                      const std::string& node) {
  const auto [entry, is_new] = positions_.try_emplace({target, reason}, refusals_.size());
  if (is_new) refusals_.push_back({target, reason});
  if (listed_.emplace(entry->second, node).second) refusals_[entry->second].nodes.push_back(node);
}

Partitioner::Partitioner(const Graph& graph, std::vector<Claimant> targets, Pinned pinned,
                         std::string fix)
    : graph_(graph),
      users_(graph.users()),
      targets_(std::move(targets)),
      pinned_(std::move(pinned)),
      fix_(std::move(fix)),
      offers_(targets_.size()),
      declined_(targets_.size()) {}

std::vector<Region> Partitioner::partition() {
  std::vector<Region> regions;
  RegionOrder order = schedule();
  for (auto& [target, nodes] : order.regions) regions.push_back({target, std::move(nodes)});
  const std::vector<std::vector<NodeId>> pieces = pieces_of(regions);
  for (size_t i = 0; i < regions.size(); ++i) extract(regions[i], pieces[i]);
  return regions;
}

void Partitioner::decline(size_t target, const std::vector<NodeId>& nodes,
                          const std::string& reason) {
  for (const NodeId id : nodes) declined_[target].emplace(id, reason);
}

void Partitioner::list_refusals(RefusalList& list) const {
  for (size_t target = 0; target < targets_.size(); ++target) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (places_[id].target <= target) continue;
      list.add(targets_[target].name, why_not(target, id), node_name(graph_, id));
    }
  }
}

void Partitioner::place_nodes() {
  places_.assign(graph_.size(), {});
  std::vector<NodeId> left;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (is_computed(graph_[id])) left.push_back(id);
  }
  for (size_t target = 0; target < targets_.size(); ++target) {
    const auto is_open = [&](NodeId id) { return is_open_to(target, id); };
    if (std::ranges::none_of(left, is_open)) continue;
    std::unique_ptr<const Offer>& offer = offers_[target];
    if (!offer) offer = std::make_unique<Offer>(solicit(graph_, targets_[target].claim));
    for (const std::vector<NodeId>& group : offer->claims.groups) {
      if (!std::ranges::all_of(group, is_open)) continue;
      for (const NodeId id : group) places_[id] = {target, &group};
    }
    std::erase_if(left, [&](NodeId id) { return places_[id].group != nullptr; });
  }
  if (!left.empty()) refuse(left);
}

bool Partitioner::is_open_to(size_t target, NodeId id) const {
  return places_[id].group == nullptr && pinned_[id].value_or(target) == target &&
         !declined_[target].contains(id);
}

std::string Partitioner::why_not(size_t target, NodeId id) const {
  if (const size_t pin = pinned_[id].value_or(target); pin != target) {
    return fmt::format("pinned to {}", targets_[pin].name);
  }
  if (declined_[target].contains(id)) return declined_[target].at(id);
  const std::map<NodeId, std::string>& reasons = offers_[target]->claims.reasons;
  if (reasons.contains(id)) return reasons.at(id);
  return "taken only together with a node that it cannot have";
}

void Partitioner::refuse(const std::vector<NodeId>& nodes) const {
  const NodeId id = nodes.front();
  std::string message =
      fmt::format("no target takes the node '{}' ({}, giving {})", node_name(graph_, id),
                  name_of(graph_[id].op), to_string(graph_[id].type));
  if (nodes.size() > 1) message += fmt::format(", nor {} more", nodes.size() - 1);
  for (size_t target = 0; target < targets_.size(); ++target) {
    message += fmt::format("\n  {}: {}", targets_[target].name, why_not(target, id));
  }
  fail("{}\n{}", message,
       pinned_[id] ? "Pin it to a target that takes it, or remove its pin" : fix_);
}

// A group that stands in the way is declined.
RegionOrder Partitioner::schedule() {
  while (true) {
    place_nodes();
    RegionOrder order = order_regions(users_, places_, targets_.size());
    if (!order.stuck) return order;
    const Placement& stuck = places_[*order.stuck];
    decline(stuck.target, *stuck.group, "taken only in a group that other targets' work divides");
  }
}

// For each region, the nodes of its target's expansion that it computes.
std::vector<std::vector<NodeId>> Partitioner::pieces_of(const std::vector<Region>& regions) const {
  std::vector<size_t> region_of(graph_.size());
  for (size_t i = 0; i < regions.size(); ++i) {
    for (const NodeId id : regions[i].nodes) region_of[id] = i;
  }
  std::vector<std::vector<NodeId>> pieces(regions.size());
  for (size_t target = 0; target < targets_.size(); ++target) {
    if (!offers_[target]) continue;
    const Expansion& whole = offers_[target]->expansion;
    for (NodeId piece = 0; piece < whole.graph.size(); ++piece) {
      const NodeId id = whole.source[piece];
      if (!is_computed(whole.graph[piece]) || places_[id].target != target) continue;
      pieces[region_of[id]].push_back(piece);
    }
  }
  return pieces;
}

void Partitioner::extract(Region& region, const std::vector<NodeId>& pieces) const {
  const Expansion& whole = offers_[region.target]->expansion;
  const auto inside = [&](NodeId id) { return std::ranges::binary_search(region.nodes, id); };

  // A region's inputs come before its other nodes.
  std::map<NodeId, Value> values;
  std::set<NodeId> inputs;
  for (const NodeId piece : pieces) {
    for (const NodeId operand : whole.graph[piece].operands) {
      if (whole.graph[operand].op != Op::Constant && !inside(whole.source[operand])) {
        inputs.insert(whole.source[operand]);
      }
    }
  }
  for (const NodeId id : inputs) {
    values[whole.image[id]] = region.graph.add_input(fmt::format("v{}", id), graph_[id].type);
    region.inputs.push_back(id);
  }

  for (const NodeId piece : pieces) {
    std::vector<Value> operands;
    for (const NodeId operand : whole.graph[piece].operands) {
      const auto [value, is_new] = values.try_emplace(operand);
      if (is_new) value->second = clone(region.graph, whole.graph[operand], {});
      operands.push_back(value->second);
    }
    values[piece] = clone(region.graph, whole.graph[piece], operands);
  }

  for (const NodeId id : region.nodes) {
    if (!graph_.is_output(id) && std::ranges::all_of(users_[id], inside)) continue;
    region.graph.add_output(fmt::format("v{}", id), values.at(whole.image[id]).id());
    region.outputs.push_back(id);
  }
}

}  // namespace tenon::driver
