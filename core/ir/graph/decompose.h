// The meaning of each composite.
#pragma once

#include "tenon/ir/composite.h"

namespace tenon {

// Adds a composite's definition beside it, in simpler operations. Some of those may be composites
// too.
Value decompose(Value composite);

// The same for many nodes of one graph. The results of a named composite share their common work.
class Decomposer {
 public:
  Value operator()(Value composite);

 private:
  // By the nodes of the body.
  std::map<CompositeUse, std::map<NodeId, Value>> copies_;
};

// Decomposes, to any depth, every composite that `keep` does not want.
Graph decompose_all(const Graph& graph, const std::function<bool(Value)>& keep);
// The same for named composites alone.
Graph inline_composites(Graph graph, const std::function<bool(Value)>& keep);

}  // namespace tenon
