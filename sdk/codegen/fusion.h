// Fusion: which tensors are stored, and so which nodes share a kernel.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::sdk {

// How an anchor's kernel reads an operand, which limits what may be fused into it from before. Each
// allows less than the one above it.
enum class OperandUse : uint8_t {
  Once,      // About once per element: anything may be computed on the way.
  Repeated,  // Many times per element: only views, which cost nothing but index arithmetic.
  // As Stored, but a node that widens may be computed on the way.
  StoredNarrow,
  Stored,  // From memory in row-major order.
};

struct FusionPolicy {
  // The nodes around which the target builds kernels. It must hold for reductions and composites.
  std::function<bool(const Graph&, const Node&)> is_anchor;
  std::function<OperandUse(const Graph&, const Node& anchor, size_t operand)> operand_use;
  // Without fusion, every node that is not a constant is stored.
  bool fuse = true;
  // The most stored tensors that one kernel may read, unless a single node reads more. An anchor
  // that is a Concat is taken to have a kernel for each operand.
  std::optional<size_t> max_inputs;
  // The anchors that may write their results straight into that of a frame that is stored, or
  // of a Concat that is an anchor.
  std::function<bool(const Graph&, const Node&)> writes_in_place = [](const Graph&, const Node&) {
    return false;
  };
};

// One kernel's worth of nodes: everything between stored tensors and one more, the root.
struct Group {
  NodeId root = 0;
  std::optional<NodeId> anchor;
  // The reshapes and transposes on the way from the anchor to the root, and perhaps one Concat
  // or frame. Every other node on that way is elementwise.
  std::vector<NodeId> rearrangements;
  // The index of that Concat's operand which the anchor feeds. The group writes only that part of
  // the root.
  size_t part = 0;
  // Where that operand of a Concat starts along the axis.
  Dim part_start;
  // Of a subject that is a Concat or a frame, the operands that such groups write.
  std::set<size_t> parts_in_place;

  // The node over whose elements the kernel loops.
  NodeId subject() const { return anchor.value_or(root); }
};

struct Fusion {
  // In an order in which they can run.
  std::vector<Group> groups;
  // For each node: whether it is an input, a constant, or a group's root.
  std::vector<bool> stored;
};

// No arithmetic is repeated by fusing, and no group needs a result of its own from another.
Fusion fuse(const Graph& graph, const FusionPolicy& policy);

// Whether the operation only picks elements, at indices that do not depend on any data.
bool is_view(Op op);

// Whether the node pads only around the outside, and not along the last axis: an image's pixels.
bool is_frame(const Node& node);

// Whether the node is a Dequantize, or casts numbers of 8 or 16 bits to more. Like a view, it is
// done again by each kernel that reads it, so that the narrow tensor is the one in memory.
bool widens(const Graph& graph, const Node& node);

}  // namespace tenon::sdk
