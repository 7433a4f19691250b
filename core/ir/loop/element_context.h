// What the formulas behind compute_element share.
#pragma once

#include "tenon/ir/semantics.h"

namespace tenon {

// The arguments of compute_element.
class ElementContext {
 public:
  ElementContext(loop::Builder& builder, const Graph& graph, const Node& node, const Index& index,
                 loop::Predicate predicate, const ElementReader& read)
      : b_(builder),
        graph_(graph),
        node_(node),
        index_(index),
        predicate_(predicate),
        read_(read) {}

 protected:
  const Shape& shape(size_t operand) const { return graph_[node_.operands[operand]].type.shape; }

  // An element of an operand, which is needed only where `also` holds.
  loop::Value read(size_t operand, const Index& index, loop::Predicate also = {}) {
    return read_(node_.operands[operand], index, b_.both(predicate_, also));
  }

  loop::Builder& b_;
  const Graph& graph_;
  const Node& node_;
  const Index& index_;
  loop::Predicate predicate_;
  const ElementReader& read_;
};

// The formula of a Merge or a SearchSorted. No read is out of bounds, sorted or not.
loop::Value compute_search(const ElementContext& context);

}  // namespace tenon
