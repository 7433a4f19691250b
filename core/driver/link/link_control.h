// Turns a graph's control flow into steps.
//
// A carried value has two buffers: an iteration reads one and writes the other, and then they swap.
// The arms of a branch write to the same buffer. Stacked values grow on the host, where a row may
// start at any offset.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "tenon/driver/link_values.h"

namespace tenon::driver {

class ControlLinker {
 public:
  // `made_in` gives the memory of each region's outputs. The first three must outlive this.
  ControlLinker(const Graph& graph, LinkedProgram& linked, LinkedValues& values,
                std::map<NodeId, Memory> made_in);

  // Links the control nodes that are not yet linked, up to the first barrier from `end` on.
  void advance_to(NodeId end);
  // Whether its value is not known before the steps run.
  bool is_late(const Dim& dim) const;
  // For a launch in the scope of the node `id`.
  void check_limit(const Program::Limit& limit, const std::string& target, NodeId id,
                   const std::string& origin);
  // Where a value will be made. Any answer is right, and a poor one costs copies.
  Memory best_memory(NodeId id) const;

 private:
  // A marker, and a position among the values that it hands on.
  using Slot = std::pair<NodeId, size_t>;

  void link_dims(NodeId id);
  void open_loop(NodeId start);
  void close_loop(NodeId end);
  void open_branch(NodeId start);
  void close_branch(NodeId end);
  std::vector<LinkedProgram::Step> finish_arm(NodeId closer, NodeId end, std::string_view sizes);

  // The Carried or Result node of a slot, unless it is dead.
  std::optional<NodeId> reader(const Slot& slot) const;
  // That of every earlier result must be in `made_in_`.
  Memory memory_for_result(const Node& node) const;
  bool changes_shape(NodeId end, size_t position) const;
  void prefer_within(NodeId scope, NodeId id, size_t buffer);
  Dim add_counter(int64_t most);

  const Graph& graph_;
  LinkedProgram& linked_;
  LinkedValues& values_;
  std::map<NodeId, Memory> made_in_;
  NodeId next_ = 0;
  std::vector<NodeId> prologue_;
  std::set<Symbol> late_;
  // The limits that are checked since the last barrier.
  std::set<Dim, DimOrder> limits_;
  std::map<Slot, NodeId> readers_;
  std::map<Slot, size_t> buffers_;
  // What an iteration writes its next values to, by the slots of the loop's end.
  std::map<Slot, size_t> spares_;
};

}  // namespace tenon::driver
