// Products of one tensor by several packed matrices, such as a layer's queries, keys and values.
#pragma once

#include "tenon/sdk/packing.h"

namespace tenon::sdk {

// Makes one node of such products, with their results side by side. No weight is copied.
Graph merge_packed_products(const Graph& graph);

struct PackedPart {
  Packing packing;
  size_t first_operand = 0;
  int64_t first_panel = 0;
  bool allows_int8 = false;
};

// Of a packed product, merged or not. Empty for any other node.
std::vector<PackedPart> packed_parts(const Node& node);

}  // namespace tenon::sdk
