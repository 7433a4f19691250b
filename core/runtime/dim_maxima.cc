// Branch and bound over the symbols' ranges, with interval arithmetic for the bounds.
#include "tenon/runtime/dim_maxima.h"

#include <algorithm>
#include <map>

#include "tenon/runtime/dims.h"

namespace tenon::runtime {
namespace {

using artifact::DimOp;

// Both ends are included.
struct Interval {
  int64_t min = INT64_MAX;
  int64_t max = -INT64_MAX;

  bool holds(int64_t value) const { return min <= value && value <= max; }
  // A value beyond 64 bits ends a run, so it needs no bound.
  void include(__int128_t exact) {
    const auto value = static_cast<int64_t>(std::clamp<__int128_t>(exact, -INT64_MAX, INT64_MAX));
    min = std::min(min, value);
    max = std::max(max, value);
  }
};

// For an operation that has its extremes at the ends of its operands' ranges.
void include_corners(Interval& result, DimOp op, Interval left, Interval right) {
  for (const int64_t a : {left.min, left.max}) {
    for (const int64_t b : {right.min, right.max}) result.include(calculate_exactly(op, a, b));
  }
}

Interval bound_quotient(Interval dividend, Interval divisor) {
  Interval result;
  include_corners(result, DimOp::FloorDiv, dividend, divisor);
  for (const int64_t inner : {-1, 0, 1}) {
    if (divisor.holds(inner)) include_corners(result, DimOp::FloorDiv, dividend, {inner, inner});
  }
  return result;
}

Interval bound_remainder(Interval dividend, Interval divisor) {
  Interval result;
  if (const Interval quotient = bound_quotient(dividend, divisor); quotient.min == quotient.max) {
    include_corners(result, DimOp::Mod, dividend, divisor);
    return result;
  }
  result.include(0);
  if (divisor.min < 0) result.include(divisor.min + 1);
  if (divisor.max > 0) result.include(divisor.max - 1);
  if (divisor.holds(0)) include_corners(result, DimOp::Mod, dividend, {0, 0});
  return result;
}

Interval bound_operation(DimOp op, Interval left, Interval right) {
  if (op == DimOp::FloorDiv) return bound_quotient(left, right);
  if (op == DimOp::Mod) return bound_remainder(left, right);
  Interval result;
  include_corners(result, op, left, right);
  return result;
}

// A range for each symbol that a dim uses, by its index.
using Box = std::map<int64_t, Interval>;

int64_t upper_bound_in(const Box& box, const artifact::DimT& dim) {
  const auto leaf = [&](bool is_symbol, int64_t operand) {
    return is_symbol ? box.at(operand) : Interval{operand, operand};
  };
  std::vector<Interval> stack;
  return interpret(dim, stack, leaf, bound_operation).max;
}

Box far_corner(Box box) {
  for (auto& [symbol, range] : box) range.min = range.max;
  return box;
}

int64_t find_maximum(const artifact::ProgramT& program, const artifact::DimT& dim) {
  constexpr size_t kMostInstructions = 1 << 15;
  Box whole;
  for (const int64_t index : symbols_of(dim)) {
    whole[index] = {program.symbols[index]->min, program.symbols[index]->max};
  }
  // By their upper bounds. Together they cover the whole.
  std::multimap<int64_t, Box> boxes{{upper_bound_in(whole, dim), whole}};
  int64_t attained = 0;
  for (size_t spent = 0;; spent += dim.code.size()) {
    auto best = boxes.extract(std::prev(boxes.end()));
    Box& box = best.mapped();
    attained = std::max(attained, upper_bound_in(far_corner(box), dim));
    if (best.key() <= attained || spent > kMostInstructions) return std::max(best.key(), attained);
    const auto width = [](const auto& entry) { return entry.second.max - entry.second.min; };
    Interval& widest = std::ranges::max_element(box, {}, width)->second;
    const int64_t middle = widest.min + ((widest.max - widest.min) / 2);
    for (const Interval half : {Interval{widest.min, middle}, Interval{middle + 1, widest.max}}) {
      widest = half;
      boxes.emplace(upper_bound_in(box, dim), box);
    }
  }
}

}  // namespace

int64_t DimMaxima::operator[](uint32_t dim) {
  if (!known_[dim])
    known_[dim] = is_open(program_, dim) ? -1 : find_maximum(program_, *program_.dims[dim]);
  return *known_[dim];
}

}  // namespace tenon::runtime
