#include "tenon/sdk/frontend/gradient_rules.h"

#include <numbers>

#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/formulas.h"
#include "tenon/sdk/frontend/images.h"

namespace tenon::frontend {
namespace {

Value only_where(Value condition, Value x) { return select(condition, x, zero_like(x)); }

// No gradient stays none under an infinite slope. So the side of a Select that was not taken spoils
// nothing, and neither does an exponential that overflows inside a sigmoid.
Value unless_zero(Value g, Value term) { return only_where(!equal(g, zero_like(g)), term); }

[[noreturn]] void refuse(Value y) {
  fail(
      "the {} from '{}' has no gradient; differentiate only with respect to what comes after it, "
      "or write it with other operations",
      name_of(y.op()), y.node().origin);
}

// Two that vary share a tie. A constant takes it, so a ReLU is flat at zero.
void pull_back_extreme(Value y, Value g, Adjoints& adjoints) {
  for (const size_t own : {0, 1}) {
    const Value x = y.operand(own);
    const Value other = y.operand(1 - own);
    adjoints.add(x, [&] {
      if (!adjoints.wants(other)) return only_where(!equal(y, other), g);
      return select(equal(x, other), g * 0.5, only_where(!equal(y, other), g));
    });
  }
}

void pull_back_elementwise(Value y, Value g, Adjoints& adjoints) {
  const auto x = [&](size_t index) { return y.operand(index); };
  const auto pass = [&](size_t index, Value term) { adjoints.add(x(index), term); };
  const auto chain = [&](size_t index, Value slope) {
    pass(index, slope.op() == Op::Constant ? g * slope : unless_zero(g, g * slope));
  };
  switch (y.op()) {
    case Op::Neg: return pass(0, -g);
    case Op::Abs: return pass(0, g * sign(x(0)));
    case Op::Sqrt: return pass(0, unless_zero(g, g / (y + y)));
    case Op::Exp: return chain(0, y);
    case Op::Log: return pass(0, unless_zero(g, g / x(0)));
    case Op::Tanh: return pass(0, g * (-(y * y) + 1.0));
    case Op::Erf: return pass(0, g * exp(-(x(0) * x(0))) * (2 * std::numbers::inv_sqrtpi));
    case Op::Sin: return chain(0, operation(Op::Cos, {x(0)}));
    case Op::Cos: return chain(0, -operation(Op::Sin, {x(0)}));
    case Op::Add: pass(0, g); return pass(1, g);
    case Op::Sub: pass(0, g); return pass(1, -g);
    case Op::MulAdd: pass(2, g); [[fallthrough]];
    case Op::Mul: chain(0, x(1)); return chain(1, x(0));
    case Op::Div: pass(0, unless_zero(g, g / x(1))); return chain(1, -(y / x(1)));
    case Op::Rem: pass(0, g); return chain(1, operation(Op::Round, {(y - x(0)) / x(1)}));
    case Op::Pow:
      chain(0, unless_zero(x(1), x(1) * pow(x(0), x(1) + -1.0)));
      return chain(1, only_where(is_negative(x(1)) | !equal(x(0), zero_like(y)), y * log(x(0))));
    case Op::Min:
    case Op::Max: return pull_back_extreme(y, g, adjoints);
    case Op::Select: pass(1, only_where(x(0), g)); return pass(2, only_where(!x(0), g));
    case Op::Cast:
      if (!is_float(x(0).dtype())) refuse(x(0));
      return pass(0, cast(g, x(0).dtype()));
    case Op::Dequantize:
      if (adjoints.wants(x(0))) refuse(x(0));
      return chain(1, cast(x(0), y.dtype()) - cast(x(2), y.dtype()));
    default: refuse(y);
  }
}

// Where a size turns out to be 1, all of the axis goes to that element.
Value stretch_gradient(Value x, Value g) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape shape = g.shape();
    if (shape[axis] == x.shape()[axis]) continue;
    const Value from = positions(x.graph(), DType::I64, shape[axis], axis, x.rank());
    shape[axis] = x.shape()[axis];
    g = scatter(Op::ScatterSum, broadcast(zero_like(g), shape),
                minimum(from, dim_like(from, shape[axis] - 1)), g, axis);
  }
  return g;
}

void pull_back_slice(Value y, Value g, Adjoints& adjoints) {
  const Value x = y.operand(0);
  const Shape starts = y.node().dims("starts");
  const Ints steps = y.node().ints("steps");
  Ints cut;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (starts[axis] != 0 || steps[axis] != 1 || y.shape()[axis] != x.shape()[axis])
      cut.push_back(axis);
  }
  if (adjoints.is_in_loop() && adjoints.has(x) && cut.size() == 1 && steps[cut[0]] == 1) {
    const int64_t axis = cut[0];
    const Value sum = adjoints.of(x);
    const Dim count = min(y.shape()[axis], x.shape()[axis]);
    const Value start = reshape(dim_value(x.graph(), starts[axis]), Shape(x.rank(), 1));
    const Value part = slice_axis(sum, axis, starts[axis], count) + slice_axis(g, axis, 0, count);
    return adjoints.set(x, update_slice(sum, start, part, axis));
  }
  for (const int64_t axis : cut) {
    const int64_t step = steps[axis];
    if (step == 0) g = reduce(Op::ReduceSum, g, {axis});
    const Dim first = starts[axis] + max(g.shape()[axis] - 1, 0) * std::min<int64_t>(step, 0);
    g = spread_along(step < 0 ? reversed(g, axis) : g, axis, first,
                     std::max<int64_t>(std::abs(step), 1), x.shape()[axis]);
  }
  adjoints.add(x, g);
}

void pull_back_pad(Value y, Value g, Adjoints& adjoints) {
  const Value x = y.operand(0);
  Ints steps = y.node().ints("interior");
  for (int64_t& step : steps) ++step;
  adjoints.add(x, slice(g, y.node().dims("low"), x.shape(), steps));
  adjoints.add(y.operand(1), [&] {
    const Value is_fill =
        operation(Op::Pad, {broadcast(zero_like(x), x.shape()), one_like(x)}, y.node().attributes);
    return sum_of_all(unless_zero(is_fill, g));
  });
}

void pull_back_gather(Value y, Value g, Adjoints& adjoints) {
  const Value x = y.operand(0);
  const int64_t axis = y.node().integer("axis");
  Value indices = y.operand(1);
  Shape shape = x.shape();
  if (y.op() == Op::Gather) {
    indices = laid_along(indices, axis, x.rank());
    shape[axis] = indices.shape()[axis];
    g = reshape(g, shape);
  }
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other == axis || g.shape()[other] == shape[other]) continue;
    g = spread_along(g, other, 0, 1, shape[other]);
    indices = spread_along(indices, other, 0, 1, shape[other]);
  }
  adjoints.set(x, scatter(Op::ScatterSum, adjoints.of(x), indices, g, axis));
}

Value reduction_gradient(Value y, Value g) {
  const Value x = y.operand(0);
  const Ints axes = y.node().ints("axes");
  const auto count = [&](Value flags) {
    return reduce(Op::ReduceSum, cast(flags, x.dtype()), axes);
  };
  if (y.op() == Op::ReduceSum) return broadcast(g, x.shape());
  if (y.op() != Op::ReduceProduct) {
    const Value is_extreme = equal(x, y) | is_nan(x);
    return only_where(is_extreme, g / count(is_extreme));
  }
  const Value is_zero = equal(x, zero_like(x));
  const Value factors = select(is_zero, one_like(x), x);
  const Value others_are_not_zero = equal(count(is_zero), cast(is_zero, x.dtype()));
  return only_where(others_are_not_zero, g * reduce(Op::ReduceProduct, factors, axes) / factors);
}

void pull_back_scatter(Value y, Value g, Adjoints& adjoints) {
  const Value x = y.operand(0);
  const Value indices = y.operand(1);
  const Value updates = y.operand(2);
  const int64_t axis = y.node().integer("axis");
  const auto at_updates = [&](Value all) {
    return gather_elements(all, broadcast(indices, updates.shape()), axis);
  };
  const auto scattered = [&](Op op, Value onto, Value parts) {
    return scatter(op, broadcast(onto, x.shape()), indices, broadcast(parts, updates.shape()),
                   axis);
  };
  if (y.op() == Op::ScatterSum) {
    adjoints.add(x, g);
    adjoints.add(updates, at_updates(g));
  } else if (y.op() == Op::Scatter) {
    const Value own = positions(y.graph(), DType::I64, updates.shape()[axis], axis, y.rank());
    adjoints.add(x, scattered(Op::Scatter, g, zero_like(g)));
    adjoints.add(updates,
                 only_where(equal(at_updates(scattered(Op::Scatter, zero_like(own), own)), own),
                            at_updates(g)));
  } else {
    const Value stays = equal(x, y);
    const Value wins = equal(updates, at_updates(y));
    const Value share =
        g / scattered(Op::ScatterSum, cast(stays, y.dtype()), cast(wins, y.dtype()));
    adjoints.add(x, only_where(stays, share));
    adjoints.add(updates, only_where(wins, at_updates(share)));
  }
}

}  // namespace

Value sum_to(Value x, const Shape& shape) {
  const int64_t added = x.rank() - std::ssize(shape);
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != 1 && (axis < added || shape[axis - added] == 1)) axes.push_back(axis);
  }
  return reshape(reduce(Op::ReduceSum, x, axes), shape);
}

void Adjoints::add(Value x, const std::function<Value()>& term) {
  if (!wants(x) || !is_float(x.dtype())) return;
  const Value own = sum_to(term(), x.shape());
  set(x, has(x) ? of(x) + own : own);
}

bool passes_variation(Value y) {
  switch (y.op()) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::SearchSorted:
    case Op::Merge:
    case Op::ArgSort: return false;
    case Op::Cast:
      return is_float(y.dtype()) || (y.dtype() != DType::Bool && !is_float(y.operand(0).dtype()));
    default: return y.dtype() != DType::Bool && !is_stop_gradient(y.node());
  }
}

bool apply_gradient_rule(Value y, Value g, Adjoints& adjoints) {
  if (class_of(y.op()) == OpClass::Elementwise) {
    pull_back_elementwise(y, g, adjoints);
    return true;
  }
  const Value x = y.operand(0);
  const Node& node = y.node();
  const auto pass = [&](Value term) { adjoints.add(x, term); };
  switch (y.op()) {
    case Op::Broadcast: pass(g); break;
    case Op::Stretch: pass(stretch_gradient(x, g)); break;
    case Op::Reshape: pass(reshape(g, x.shape())); break;
    case Op::Transpose: pass(transpose(g, inverse_permutation(node.ints("permutation")))); break;
    case Op::Slice: pull_back_slice(y, g, adjoints); break;
    case Op::Pad: pull_back_pad(y, g, adjoints); break;
    case Op::Concat: {
      const int64_t axis = node.integer("axis");
      Dim start = 0;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Dim size = y.operand(i).shape()[axis];
        adjoints.add(y.operand(i), slice_axis(g, axis, start, size));
        start = start + size;
      }
      break;
    }
    case Op::Window:
      pass(add_up_windows(g,
                          {{}, node.ints("strides"), node.ints("dilations"), Shape(x.rank() - 2)},
                          dims_between(x, 1, x.rank() - 1)));
      break;
    case Op::Gather:
    case Op::GatherElements:
      if (adjoints.wants(x)) pull_back_gather(y, g, adjoints);
      break;
    case Op::ReduceSum:
    case Op::ReduceProduct:
    case Op::ReduceMin:
    case Op::ReduceMax: pass(reduction_gradient(y, g)); break;
    case Op::MatMul: pull_back_matmul(y, g, adjoints); break;
    case Op::Conv: pull_back_conv(y, g, adjoints); break;
    case Op::MaxPool:
    case Op::SumPool: pass(pool_gradient(y, g)); break;
    case Op::Softmax: pass(softmax_gradient(y, g, node.integer("axis"))); break;
    case Op::LayerNorm:
      if (adjoints.wants(y.operand(1))) return false;
      pass(layer_norm_gradient(y, g));
      break;
    case Op::Gelu: pass(gelu_gradient(y, g)); break;
    case Op::Attention: pull_back_attention(y, g, adjoints); break;
    case Op::RunningSum: {
      const int64_t axis = node.integer("axis");
      pass(reversed(running_total(Op::RunningSum, reversed(g, axis), axis), axis));
      break;
    }
    case Op::Scatter:
    case Op::ScatterSum:
    case Op::ScatterMin:
    case Op::ScatterMax: pull_back_scatter(y, g, adjoints); break;
    case Op::Kernel: refuse(y);
    default: return false;
  }
  return true;
}

}  // namespace tenon::frontend
