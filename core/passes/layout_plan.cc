#include "tenon/passes/layout_plan.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "tenon/passes/axes.h"

namespace tenon {
namespace {

// What a reduction loses by no longer running along the innermost axis, beside a transpose.
constexpr double kStridedReductionCost = 0.25;

double elements_of(const Shape& shape) {
  return static_cast<double>(
      std::max<int64_t>(element_count(shape).typical(), is_open(shape) ? 1 : 0));
}

bool is_reduce(Op op) { return class_of(op) == OpClass::Reduction && op != Op::MatMul; }

bool works_in_any_order(Op op) {
  switch (op) {
    case Op::Broadcast:
    case Op::Stretch:
    case Op::Slice:
    case Op::Pad:
    case Op::Concat:
    case Op::Softmax:
    case Op::Gelu: return true;
    default: return class_of(op) == OpClass::Elementwise || is_reduce(op);
  }
}

// The axes of the indices take the place of the one that they index.
Ints order_after_gather(const Ints& order, int64_t axis, int64_t index_rank) {
  Ints result;
  for (const int64_t source : order) {
    if (source == axis) {
      for (int64_t i = 0; i < index_rank; ++i) result.push_back(axis + i);
    } else {
      result.push_back(source < axis ? source : source + index_rank - 1);
    }
  }
  return result;
}

class LayoutPlanner {
 public:
  explicit LayoutPlanner(const Graph& graph)
      : graph_(graph), layouts_(graph.size()), regions_(graph.size()), savings_(graph.size()) {
    std::iota(regions_.begin(), regions_.end(), 0);
  }

  std::vector<std::optional<Layout>> plan() && {
    const std::vector<bool> live = graph_.live();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!live[id]) continue;
      layouts_[id] = choose_layout(graph_[id]);
      account_for(id);
    }
    for (const Graph::Port& output : graph_.outputs()) require_plain(output.node);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (savings_[region_of(id)] < 0) layouts_[id].reset();
    }
    return std::move(layouts_);
  }

 private:
  const Shape& shape_of(NodeId id) const { return graph_[id].type.shape; }

  // The order in which the node's axes are computed.
  Ints order_of(NodeId id) const {
    return layouts_[id] ? layouts_[id]->result : identity_permutation(std::ssize(shape_of(id)));
  }

  // That of the largest operand, since a smaller one is cheaper to transpose than the result. Any
  // part of a concat is smaller than the result, so there a transposed part is always followed.
  std::optional<Layout> follow_largest_operand(const Node& node) const {
    std::optional<Layout> layout;
    double largest = 0;
    for (const NodeId operand : node.operands) {
      const Ints order = order_of(operand);
      const bool transposed =
          order.size() == node.type.shape.size() && !std::ranges::is_sorted(order);
      if (graph_[operand].op == Op::Constant || (node.op == Op::Concat && !transposed)) continue;
      const double size = elements_of(shape_of(operand));
      if (size > largest || (size == largest && !layout)) {
        largest = size;
        layout = transposed ? std::optional(Layout{order, order}) : std::nullopt;
      }
    }
    return layout;
  }

  std::optional<Layout> choose_layout(const Node& node) const {
    if (node.operands.empty()) return std::nullopt;
    if (works_in_any_order(node.op)) return follow_largest_operand(node);
    const NodeId x = node.operands[0];
    if (graph_[x].op == Op::Constant) return std::nullopt;
    const Ints order = order_of(x);
    if (const std::optional<Ints> permutation = as_permutation(graph_, node)) {
      return Layout{order, permute(inverse_permutation(*permutation), order)};
    }
    if (moves_only_unit_axes(shape_of(x), order)) return std::nullopt;
    if (node.op == Op::LayerNorm && order.back() == std::ssize(order) - 1) {
      return Layout{order, order};
    }
    if (node.op == Op::Gather) {
      const int64_t index_rank = std::ssize(shape_of(node.operands[1]));
      return Layout{order, order_after_gather(order, node.integer("axis"), index_rank)};
    }
    if (node.op != Op::Reshape) return std::nullopt;
    const auto orders = orders_around_reshape(shape_of(x), order, node.type.shape);
    return orders ? std::optional(Layout{orders->before, orders->after}) : std::nullopt;
  }

  // Joins the node's region to its operands', and counts the transposes that go and that come.
  void account_for(NodeId id) {
    const Node& node = graph_[id];
    const std::optional<Layout>& layout = layouts_[id];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (layout && follows_layout(node, i)) {
        join(id, node.operands[i]);
        require(node.operands[i], layout->operands, id);
      } else {
        require_plain(node.operands[i]);
      }
    }
    if (!layout) return;
    const Shape& input = shape_of(node.operands[0]);
    if (node.op == Op::Transpose && !moves_only_unit_axes(input, node.ints("permutation"))) {
      savings_[region_of(id)] += elements_of(input);
    }
    if (is_reduce(node.op) || node.op == Op::Softmax) {
      const Ints axes = node.ints(node.op == Op::Softmax ? "axis" : "axes");
      const auto reduces = [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; };
      if (reduces(std::ssize(input) - 1) && !reduces(layout->operands.back())) {
        savings_[region_of(id)] -= kStridedReductionCost * elements_of(input);
      }
    }
  }

  // Charges the region of `payer` for having the axes of `id` in the order `wanted`.
  void require(NodeId id, const Ints& wanted, NodeId payer) {
    if (graph_[id].op == Op::Constant) return;
    const int64_t rank = std::ssize(wanted);
    const Shape shape = with_rank(shape_of(id), rank);
    const bool full_rank = shape_of(id).size() == wanted.size();
    if (!full_rank) require_plain(id);
    const Ints held = full_rank ? order_of(id) : identity_permutation(rank);
    if (!same_element_order(shape, held, wanted) && charged_.emplace(id, wanted).second) {
      savings_[region_of(payer)] -= elements_of(shape);
    }
  }

  void require_plain(NodeId id) {
    if (layouts_[id]) require(id, identity_permutation(std::ssize(shape_of(id))), id);
  }

  NodeId region_of(NodeId id) {
    while (regions_[id] != id) id = regions_[id] = regions_[regions_[id]];
    return id;
  }

  void join(NodeId id, NodeId operand) {
    const NodeId from = region_of(id);
    const NodeId into = region_of(operand);
    if (!layouts_[operand] || from == into) return;
    savings_[into] += savings_[from];
    regions_[from] = into;
  }

  const Graph& graph_;
  std::vector<std::optional<Layout>> layouts_;
  // A union-find forest, with the elements that each region saves transposing at its root.
  std::vector<NodeId> regions_;
  std::vector<double> savings_;
  std::set<std::pair<NodeId, Ints>> charged_;
};

}  // namespace

std::vector<std::optional<Layout>> plan_layouts(const Graph& graph) {
  return LayoutPlanner(graph).plan();
}

bool follows_layout(const Node& node, size_t operand) {
  return operand == 0 || node.op == Op::Concat || class_of(node.op) == OpClass::Elementwise;
}

}  // namespace tenon
