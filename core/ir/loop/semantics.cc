#include "tenon/ir/semantics.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/element_context.h"

namespace tenon {
namespace {

using loop::Predicate;

class Element : public ElementContext {
 public:
  using ElementContext::ElementContext;

  loop::Value compute() {
    switch (node_.op) {
      case Op::DimValue: return b_.index_value(node_.dims("value")[0]);
      case Op::Iota:
        return b_.convert(Op::Cast, b_.index_value(index_[node_.integer("axis")]),
                          node_.type.dtype);
      case Op::Cast:
      case Op::Bitcast: return b_.convert(node_.op, read(0, index_), node_.type.dtype);
      case Op::Broadcast: return read(0, broadcast_index(index_, shape(0)));
      case Op::Stretch: return stretch();
      case Op::Reshape: return read(0, reshape_index(index_, node_.type.shape, shape(0)));
      case Op::Transpose:
        return read(0, permute(index_, inverse_permutation(node_.ints("permutation"))));
      case Op::Slice: return slice();
      case Op::Pad: return pad();
      case Op::Concat: return concat();
      case Op::Window: return window();
      case Op::Gather:
      case Op::GatherElements: return gather();
      case Op::ReduceSum:
      case Op::ReduceProduct:
      case Op::ReduceMin:
      case Op::ReduceMax: return reduce();
      case Op::MatMul: return matmul();
      case Op::SearchSorted:
      case Op::Merge: return compute_search(*this);
      default: return elementwise();
    }
  }

 private:
  loop::Value elementwise() {
    if (class_of(node_.op) != OpClass::Elementwise) bug("{} has no formula", name_of(node_.op));
    std::vector<loop::Value> operands;
    operands.reserve(node_.operands.size());
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      operands.push_back(read(i, broadcast_index(index_, shape(i))));
    }
    if (node_.op == Op::Quantize) return quantize(operands[0], operands[1], operands[2]);
    if (node_.op == Op::Dequantize) return dequantize(operands[0], operands[1], operands[2]);
    return b_.compute(node_.op, operands);
  }

  loop::Value quantize(loop::Value x, loop::Value scale, loop::Value zero) {
    const loop::Value steps = b_.compute(Op::Round, {b_.compute(Op::Div, {x, scale})});
    const loop::Value shifted = b_.compute(Op::Add, {steps, b_.convert(Op::Cast, zero, x.dtype)});
    if (is_unsigned(zero.dtype)) return b_.convert(Op::Cast, shifted, zero.dtype);
    const loop::Value least = b_.literal(x.dtype, lowest(zero.dtype));
    const loop::Value is_above = b_.compute(Op::Less, {least, shifted});
    return b_.convert(Op::Cast, b_.compute(Op::Select, {is_above, shifted, least}), zero.dtype);
  }

  loop::Value dequantize(loop::Value q, loop::Value scale, loop::Value zero) {
    const loop::Value steps = b_.compute(
        Op::Sub, {b_.convert(Op::Cast, q, DType::I32), b_.convert(Op::Cast, zero, DType::I32)});
    return b_.compute(Op::Mul, {b_.convert(Op::Cast, steps, scale.dtype), scale});
  }

  // A step of 0 or 1 keeps the index linear.
  loop::Value stretch() {
    Index from = index_;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Dim& size = shape(0)[axis];
      if (size != node_.type.shape[axis]) from[axis] = from[axis] * min(max(size - 1, 0), 1);
    }
    return read(0, from);
  }

  loop::Value slice() {
    Index from = node_.dims("starts");
    const Shape& steps = node_.dims("steps");
    for (size_t axis = 0; axis < from.size(); ++axis) {
      // The step along an axis of one element may be anything, and its product could overflow.
      if (node_.type.shape[axis].bounds().max <= 1) continue;
      from[axis] = from[axis] + index_[axis] * steps[axis];
    }
    return read(0, from);
  }

  loop::Value pad() {
    Index from = index_;
    Predicate inside;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Dim& low = node_.dims("low")[axis];
      const Dim period = node_.dims("interior")[axis] + 1;
      const Dim shifted = index_[axis] - low;
      from[axis] = floor_div(shifted, period);
      if (low != 0) inside = b_.both(inside, b_.less(-1, shifted));
      if (node_.dims("high")[axis] != 0) {
        inside = b_.both(inside, b_.less(from[axis], shape(0)[axis]));
      }
      inside = b_.both(inside, b_.less(mod(shifted, period), 1));
    }
    const loop::Value element = read(0, from, inside);
    return inside ? b_.compute(Op::Select, {*inside, element, read(1, {})}) : element;
  }

  loop::Value concat() {
    const int64_t axis = node_.integer("axis");
    Index from = index_;
    loop::Value result;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const Predicate reached = i == 0 ? Predicate() : b_.less(-1, from[axis]);
      const bool is_last = i + 1 == node_.operands.size();
      const Predicate not_passed = is_last ? Predicate() : b_.less(from[axis], shape(i)[axis]);
      const loop::Value part = read(i, from, b_.both(reached, not_passed));
      result = reached ? b_.compute(Op::Select, {*reached, part, result}) : part;
      from[axis] = from[axis] - shape(i)[axis];
    }
    return result;
  }

  loop::Value window() {
    const Shape& strides = node_.dims("strides");
    const Shape& dilations = node_.dims("dilations");
    Index from{index_.front()};
    for (size_t i = 0; i < strides.size(); ++i) {
      from.push_back(index_[1 + i] * strides[i] + index_[1 + strides.size() + i] * dilations[i]);
    }
    from.push_back(index_.back());
    return read(0, from);
  }

  loop::Value gather() {
    const int64_t axis = node_.integer("axis");
    Index from = index_;
    Index where = index_;
    if (node_.op == Op::Gather) {
      const int64_t end = axis + std::ssize(shape(1));
      where.assign(index_.begin() + axis, index_.begin() + end);
      from.insert(from.erase(from.begin() + axis, from.begin() + end), 0);
    }
    const Dim& extent = shape(0)[axis];
    from[axis] = checked_position(b_, read(1, where), extent, predicate_);
    return read(0, from, b_.less(0, extent));
  }

  // Folds `step(accumulated, position)` over every position in `extents`.
  loop::Value accumulate(Op combiner, const Shape& extents,
                         const std::function<loop::Value(loop::Value, const Index&)>& step) {
    const DType dtype = node_.type.dtype;
    const loop::BufferId total = b_.allocate(loop::Scope::Register, dtype, 1);
    b_.store(total, 0, b_.literal(dtype, identity_of(combiner, dtype)));
    b_.serial("r", extents, [&](const Index& position) {
      b_.store(total, 0, step(b_.load(total, 0), position));
    });
    return b_.load(total, 0);
  }

  // A long sum is made of partial sums. Otherwise the total grows until its rounding eats into each
  // term: a million times 0.1f would be off by one percent. A product of open dims has no useful
  // bound, so `levels` ends the splitting.
  loop::Value combine(Op combiner, const Shape& extents,
                      const std::function<loop::Value(const Index&)>& term, int levels = 0) {
    constexpr int64_t kLongestRun = 256;
    constexpr int kMostLevels = 5;
    const auto fold = [&](const Shape& over, const std::function<loop::Value(const Index&)>& each) {
      return accumulate(combiner, over, [&](loop::Value total, const Index& position) {
        return b_.compute(combiner, {total, each(position)});
      });
    };
    const Dim count = element_count(extents);
    if (combiner != Op::Add || !is_float(node_.type.dtype) ||
        provably_at_most(count, kLongestRun) || levels == kMostLevels) {
      return fold(extents, term);
    }
    if (extents.size() > 1) {
      return combine(combiner, {extents.front()}, [&](const Index& outer) {
        return combine(combiner, {extents.begin() + 1, extents.end()}, [&](Index inner) {
          inner.insert(inner.begin(), outer[0]);
          return term(inner);
        });
      });
    }
    return combine(
        combiner, {ceil_div(count, kLongestRun)},
        [&](const Index& run) {
          const Dim first = run[0] * kLongestRun;
          return fold({min(count - first, kLongestRun)},
                      [&](const Index& step) { return term({first + step[0]}); });
        },
        levels + 1);
  }

  loop::Value reduce() {
    const Ints axes = node_.ints("axes");
    return combine(combiner_of(node_.op), permute(shape(0), axes), [&](const Index& position) {
      Index from = index_;
      for (size_t i = 0; i < axes.size(); ++i) from[axes[i]] = position[i];
      return read(0, from);
    });
  }

  loop::Value matmul() {
    return accumulate(Op::Add, {shape(0).back()}, [&](loop::Value total, const Index& position) {
      Index left = broadcast_index(index_, shape(0));
      Index right = broadcast_index(index_, shape(1));
      left.back() = second_last(right) = position[0];
      return b_.compute(Op::MulAdd, {read(0, left), read(1, right), total});
    });
  }
};

}  // namespace

loop::Value compute_element(loop::Builder& builder, const Graph& graph, const Node& node,
                            const Index& index, Predicate predicate, const ElementReader& read) {
  return Element(builder, graph, node, index, predicate, read).compute();
}

Dim checked_position(loop::Builder& builder, loop::Value index, const Dim& extent,
                     Predicate predicate) {
  const loop::Value given = builder.convert(Op::Cast, index, DType::I64);
  const loop::Value zero = builder.index_value(0);
  const loop::Value size = builder.index_value(extent);
  const loop::Value wrapped = builder.compute(
      Op::Select,
      {builder.compute(Op::Less, {given, zero}), builder.compute(Op::Add, {given, size}), given});
  const loop::Value valid =
      builder.compute(Op::And, {builder.compute(Op::LessEqual, {zero, wrapped}),
                                builder.compute(Op::Less, {wrapped, size})});
  builder.require(
      predicate ? builder.compute(Op::Or, {valid, builder.compute(Op::Not, {*predicate})}) : valid);
  return builder.bind("at", builder.compute(Op::Select, {valid, wrapped, zero}),
                      {0, std::max<int64_t>(extent.bounds().max - 1, 0)});
}

Scalar identity_of(Op combiner, DType dtype) {
  switch (combiner) {
    case Op::Add: return convert(int64_t{0}, dtype);
    case Op::Mul: return convert(int64_t{1}, dtype);
    case Op::Min: return highest(dtype);
    case Op::Max: return lowest(dtype);
    default: bug("{} has no identity", name_of(combiner));
  }
}

}  // namespace tenon
