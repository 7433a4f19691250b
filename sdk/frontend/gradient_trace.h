// The forward half of differentiation: a copy of some nodes, which notes those that vary, and in
// which each loop keeps what its passes started from.
#pragma once

#include <map>
#include <set>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// What is known of the copies in one graph.
struct Variation {
  // The nodes that depend on what is differentiated for.
  std::set<NodeId> varying;
  // By a loop's closing marker: each carried value, stacked over the passes. A loop whose values
  // change shape has none.
  std::map<NodeId, std::vector<Value>> tapes;
};

class Trace {
 public:
  // `source` may be `graph` itself. A node that has no copy then stands for itself.
  Trace(const Graph& source, Graph& graph, Variation& variation)
      : source_(source), graph_(graph), variation_(variation) {}

  void bind(NodeId original, Value copy) { copies_[original] = copy; }
  // Later copies use the result in its place.
  Symbol rename(const Symbol& symbol);
  // Those from `first` up to `last` that are not bound. Scopes must be whole.
  void copy(NodeId first, NodeId last);
  Value operator[](NodeId original) const;

 private:
  Node renamed(Node node) const;
  void copy_node(NodeId id);
  bool loop_varies(NodeId header) const;
  void close_loop(NodeId id, Node footer);
  bool varies(NodeId copy) const { return variation_.varying.contains(copy); }

  const Graph& source_;
  Graph& graph_;
  Variation& variation_;
  std::map<NodeId, Value> copies_;
  std::map<Symbol, Symbol> symbols_;
  // By the copy of a loop's opening marker, and then by position.
  std::map<NodeId, std::map<int64_t, Value>> carried_;
};

}  // namespace tenon::frontend
