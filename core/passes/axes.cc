#include "tenon/passes/axes.h"

#include <algorithm>

namespace tenon {
namespace {

// Those of `axes` whose size is not 1.
Ints without_unit_axes(const Shape& shape, Ints axes) {
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

// Each goes behind the axis that precedes it in `shape`, with which upsampling will join it.
Ints with_unit_axes(const Shape& shape, Ints axes) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) continue;
    axes.insert(axis == 0 ? axes.begin() : std::ranges::find(axes, axis - 1) + 1, axis);
  }
  return axes;
}

Ints long_axes(const Shape& shape) {
  return without_unit_axes(shape, identity_permutation(std::ssize(shape)));
}

// The long axes in order, and then the others.
Ints long_axes_first(const Shape& shape) {
  Ints axes = identity_permutation(std::ssize(shape));
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::pair(shape[axis] == 1, axis); });
  return axes;
}

// Axes on the two sides of a reshape that hold the same elements.
struct AxisGroup {
  Ints from;
  Ints to;
};

// Of two counts, one of which divides the other. A typical batch of 1 does not tell them apart.
bool is_smaller(const Dim& a, const Dim& b) {
  const auto beyond_one = [](const Symbol& symbol) {
    return symbol.typical == 1 ? std::optional<Dim>(2) : std::nullopt;
  };
  return a.substitute(beyond_one).typical() < b.substitute(beyond_one).typical();
}

// The smallest groups, in order. They leave out axes of size 1.
std::optional<std::vector<AxisGroup>> group_axes(const Shape& from, const Shape& to) {
  const Ints from_axes = long_axes(from);
  const Ints to_axes = long_axes(to);
  auto next_from = from_axes.begin();
  auto next_to = to_axes.begin();
  std::vector<AxisGroup> groups;
  while (next_from != from_axes.end() && next_to != to_axes.end()) {
    AxisGroup group{{*next_from++}, {*next_to++}};
    while (true) {
      const Dim from_count = element_count(permute(from, group.from));
      const Dim to_count = element_count(permute(to, group.to));
      if (from_count == to_count) break;
      if (is_smaller(from_count, to_count)) {
        if (next_from == from_axes.end()) return std::nullopt;
        group.from.push_back(*next_from++);
      } else {
        if (next_to == to_axes.end()) return std::nullopt;
        group.to.push_back(*next_to++);
      }
    }
    groups.push_back(std::move(group));
  }
  if (next_from != from_axes.end() || next_to != to_axes.end()) return std::nullopt;
  return groups;
}

}  // namespace

bool moves_only_unit_axes(const Shape& shape, const Ints& permutation) {
  return std::ranges::is_sorted(without_unit_axes(shape, permutation));
}

bool same_element_order(const Shape& shape, const Ints& a, const Ints& b) {
  return without_unit_axes(shape, a) == without_unit_axes(shape, b);
}

std::optional<Ints> as_permutation(const Graph& graph, const Node& node) {
  if (node.op == Op::Transpose) return node.ints("permutation");
  if (node.op != Op::Reshape) return std::nullopt;
  const Shape& from = graph[node.operands[0]].type.shape;
  const Shape& to = node.type.shape;
  if (from.size() != to.size()) return std::nullopt;
  Ints permutation = permute(long_axes_first(from), inverse_permutation(long_axes_first(to)));
  if (permute(from, permutation) != to) return std::nullopt;
  return permutation;
}

Shape with_rank(Shape shape, int64_t rank) {
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return shape;
}

std::optional<ReshapeOrders> orders_around_reshape(const Shape& from, const Ints& order,
                                                   const Shape& to) {
  if (element_count(from) == 0) return std::nullopt;
  std::optional<std::vector<AxisGroup>> groups = group_axes(from, to);
  if (!groups) return std::nullopt;

  const Ints position = inverse_permutation(order);
  const auto length = [&](int64_t axis) { return from[axis].typical(); };
  std::ranges::sort(*groups, {}, [&](const AxisGroup& group) {
    return position[std::ranges::max(group.from, {}, length)];
  });
  Ints before;
  Ints after;
  for (const AxisGroup& group : *groups) {
    before.insert(before.end(), group.from.begin(), group.from.end());
    after.insert(after.end(), group.to.begin(), group.to.end());
  }
  return ReshapeOrders{with_unit_axes(from, before), with_unit_axes(to, after)};
}

}  // namespace tenon
