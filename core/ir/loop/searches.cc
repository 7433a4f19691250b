#include "tenon/ir/searches.h"

#include <algorithm>
#include <bit>
#include "tenon/ir/type_rules.h"

#include "tenon/ir/element_context.h"

namespace tenon {
namespace {

class Searcher : public ElementContext {
 public:
  explicit Searcher(const ElementContext& context) : ElementContext(context) {}

  loop::Value compute() {
    return b_.convert(Op::Cast, node_.op == Op::Merge ? merge() : search_sorted(), DType::I64);
  }

 private:
  loop::Value search_sorted() {
    const loop::Value wanted = read(1, index_);
    return bisect(number(0), number(length(0)), std::min(length(0).bounds().max, kMaxTensorBytes),
                  [&](loop::Value position) {
                    return b_.compute(Op::Not,
                                      {sorts_before(b_, wanted, read_at(0, position), false)});
                  });
  }

  // Finds how many of the results before this one come from the left run. This one is then the
  // earlier of what is next in the two runs.
  loop::Value merge() {
    const int64_t span = node_.integer("span");
    const int64_t count = node_.integer("count");
    const bool descending = node_.integer("descending") != 0;
    const int64_t run = std::min(span, count);
    const Dim pair = floor_div(index_.back(), std::min(2 * span, count));
    const Dim rank = mod(index_.back(), std::min(2 * span, count));
    const Dim keys_left = length(0) - pair * (2 * span);
    const Dim left_length = min(keys_left, run);
    const Dim right_length = min(max(keys_left - span, 0), run);
    const Dim left_start = pair * (2 * run);

    // The entries that are next, once `taken` have come from the left.
    const auto left = [&](loop::Value taken) {
      return read_at(1, b_.compute(Op::Add, {number(left_start), taken}));
    };
    const auto right = [&](loop::Value taken, const Dim& done) {
      return read_at(1, b_.compute(Op::Sub, {number(left_start + run + done), taken}));
    };
    const auto left_goes_first = [&](loop::Value from_left, loop::Value from_right) {
      const loop::Value key = read_at(0, from_left);
      return b_.compute(Op::Not, {sorts_before(b_, read_at(0, from_right), key, descending)});
    };
    const loop::Value least = number(max(rank - right_length, 0));
    const loop::Value taken =
        bisect(least, number(min(rank, left_length)), std::min(run, count - 1), [&](loop::Value i) {
          const loop::Value from_left = left(i);
          return left_goes_first(from_left, right(i, rank - 1));
        });
    const loop::Value from_left = left(taken);
    const loop::Value from_right = right(taken, rank);
    const loop::Value right_is_spent =
        b_.compute(Op::LessEqual, {taken, number(rank - right_length)});
    const loop::Value prefers_left =
        b_.compute(Op::Or, {right_is_spent, left_goes_first(from_left, from_right)});
    const loop::Value left_remains = b_.compute(Op::Less, {taken, number(left_length)});
    return b_.compute(Op::Select,
                      {b_.compute(Op::And, {left_remains, prefers_left}), from_left, from_right});
  }

  // Positions have 32 bits where there is room, since GPUs and vector units are much faster so.
  loop::Value as_position(loop::Value value) {
    constexpr int64_t kLongestNarrowRow = int64_t{1} << 28;
    const bool is_narrow = length(0).bounds().max <= kLongestNarrowRow;
    return b_.convert(Op::Cast, value, is_narrow ? DType::I32 : DType::I64);
  }

  loop::Value number(const Dim& dim) { return as_position(b_.index_value(dim)); }

  const Dim& length(size_t operand) const { return shape(operand).back(); }

  // An element of this row of an operand, or the nearest one if `position` is outside it.
  loop::Value read_at(size_t operand, loop::Value position) {
    const Dim& size = length(operand);
    position = b_.compute(Op::Min, {as_position(position), number(size - 1)});
    position = b_.compute(Op::Max, {position, number(0)});
    Index from = index_;
    from.back() = b_.bind("at", b_.convert(Op::Cast, position, DType::I64),
                          {0, std::max<int64_t>(size.bounds().max - 1, 0)});
    return read(operand, from, b_.less(0, size));
  }

  // The first position in [low, high) at which `holds` is false, or else `high`. The two are at
  // most `widest` apart. Every element takes the same number of steps, so lanes stay together.
  loop::Value bisect(loop::Value low, loop::Value high, int64_t widest,
                     const std::function<loop::Value(loop::Value)>& holds) {
    const auto steps = static_cast<int64_t>(std::bit_width<uint64_t>(widest));
    const loop::BufferId found = b_.allocate(loop::Scope::Register, low.dtype, 1);
    b_.store(found, 0, low);
    b_.serial("halving", steps, [&](const Dim& step) {
      const loop::Value one = number(1);
      const loop::Value stride = b_.compute(Op::ShiftLeft, {one, number(steps - 1 - step)});
      const loop::Value so_far = b_.load(found, 0);
      const loop::Value further = b_.compute(Op::Add, {so_far, stride});
      const loop::Value fits = b_.compute(Op::LessEqual, {further, high});
      const loop::Value advances =
          b_.compute(Op::And, {fits, holds(b_.compute(Op::Sub, {further, one}))});
      b_.store(found, 0, b_.compute(Op::Select, {advances, further, so_far}));
    });
    return b_.load(found, 0);
  }
};

}  // namespace

loop::Value sorts_before(loop::Builder& builder, loop::Value a, loop::Value b, bool descending) {
  if (descending) std::swap(a, b);
  if (!is_float(a.dtype)) return builder.compute(Op::Less, {a, b});
  const loop::Value is_number = builder.compute(Op::Equal, {a, a});
  const loop::Value is_after = builder.compute(Op::LessEqual, {b, a});
  return builder.compute(Op::And, {is_number, builder.compute(Op::Not, {is_after})});
}

loop::Value compute_search(const ElementContext& context) { return Searcher(context).compute(); }

}  // namespace tenon
