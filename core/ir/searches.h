// The meaning of the primitives that search by bisection, and the order in which things sort.
#pragma once

#include "tenon/ir/semantics.h"

namespace tenon {

// Whether `a` comes strictly before `b`. NaN is greater than every number.
loop::Value sorts_before(loop::Builder& builder, loop::Value a, loop::Value b, bool descending);

// As compute_element, for a Merge or a SearchSorted. No read is out of bounds, sorted or not.
loop::Value compute_search(loop::Builder& builder, const Graph& graph, const Node& node,
                           const Index& index, loop::Predicate predicate,
                           const ElementReader& read);

}  // namespace tenon
