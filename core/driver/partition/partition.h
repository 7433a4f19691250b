// Splits a graph among targets.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/driver/offer.h"
#include "tenon/driver/region_order.h"

namespace tenon::driver {

// The nodes that a target left to a later one, by the target's name and its reason. Both are in the
// order of first mention, and the nodes go by the model's names.
class RefusalList {
 public:
  struct Refusal {
    std::string target;
    std::string reason;
    std::vector<std::string> nodes;
  };

  void add(const std::string& target, const std::string& reason, const std::string& node);
  const std::vector<Refusal>& items() const { return refusals_; }

 private:
  std::vector<Refusal> refusals_;
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  std::set<std::pair<size_t, std::string>> listed_;
};

// For each node, the one target that may take it, if it is pinned.
using Pinned = std::vector<std::optional<size_t>>;

// Nodes that one target computes in one go.
struct Region {
  size_t target = 0;
  std::vector<NodeId> nodes;
  // It has its own copy of each constant, and its outputs are distinct, computed nodes.
  Graph graph;
  // For each input and output of `graph`, the node of the whole graph that it stands for.
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
};

// Each node goes to the first target that takes it. A target is asked only if nodes are left.
class Partitioner {
 public:
  // `graph` must have no dead nodes, and outlive this. `fix` ends the error for a node that no
  // target takes.
  Partitioner(const Graph& graph, std::vector<Claimant> targets, Pinned pinned, std::string fix);

  // Few and large, and in an order in which each reads only those before it.
  std::vector<Region> partition();

  // Keeps a target from these nodes in later partitions.
  void decline(size_t target, const std::vector<NodeId>& nodes, const std::string& reason);

  // Adds those of the last partition.
  void list_refusals(RefusalList& list) const;

 private:
  void place_nodes();
  bool is_open_to(size_t target, NodeId id) const;
  std::string why_not(size_t target, NodeId id) const;
  [[noreturn]] void refuse(const std::vector<NodeId>& nodes) const;

  RegionOrder schedule();
  std::vector<std::vector<NodeId>> pieces_of(const std::vector<Region>& regions) const;
  void extract(Region& region, const std::vector<NodeId>& pieces) const;

  const Graph& graph_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<Claimant> targets_;
  Pinned pinned_;
  std::string fix_;
  std::vector<std::unique_ptr<const Offer>> offers_;  // Null for a target not yet asked.
  // For each target, with the reasons.
  std::vector<std::map<NodeId, std::string>> declined_;
  std::vector<Placement> places_;
};

// The model's name for a node, or else its number.
std::string node_name(const Graph& graph, NodeId id);

}  // namespace tenon::driver
