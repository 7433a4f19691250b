// Sums, extremes, norms and running totals.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

template <Op op>
Value reduced(Value x, Call& call) {
  return reduce(op, x, call.axes("dim", x));
}

// Unlike the others, these take an empty list to mean no axis.
template <Op op>
Value reduced_logically(Call& call) {
  const Value x = call.operand(0, DType::Bool);
  const Argument& axes = call.argument("dim");
  return axes.kind == Argument::Kind::List && axes.items.empty() ? x : reduced<op>(x, call);
}

Value without_nans(Value x) { return select(is_nan(x), zero_like(x), x); }

Value counted(Value flags, Call& call) {
  return reduced<Op::ReduceSum>(cast(flags, call.math_dtype()), call);
}

template <Op op>
Value extreme_position(Call& call) {
  const Value x = call.has("dim") ? with_an_axis(call.tensor(0)) : flatten_from(call.tensor(0), 0);
  return position_of_extreme(op, x, call.axis("dim", x), false);
}

template <Op op>
Results extreme(Call& call) {
  const Value x = call.tensor(0);
  if (!call.has("dim")) return {reduced<op>(x, call)};
  return {reduced<op>(x, call), extreme_position<op>(call)};
}

Results spread(Call& call) {
  const Value x = call.self();
  const Ints axes = call.axes("dim", x);
  const Value centre = mean(x, axes);
  const Value correction = call.factor("correction", x, call.flag("unbiased", true) ? 1 : 0);
  const Value freedom =
      maximum(dim_like(x, element_count(permute(x.shape(), axes))) - correction, zero_like(x));
  const Value variance = reduce(Op::ReduceSum, square(x - centre), axes) / freedom;
  return {call.mentions("std") ? root_of_sum(variance) : variance, centre};
}

Value norm(Call& call) {
  const Value x = call.is_complex(0) ? [&] {
    const Complex z = call.complex(0, call.math_dtype());
    return hypotenuse(z.real, *z.imaginary);
  }()
                                     : call.self();
  return vector_norm(x, call.real("ord", call.real("p", 2)), call.axes("dim", x));
}

// Of vectors, or Frobenius's of matrices.
Value linalg_norm(Value x, Call& call) {
  const Ints axes = call.axes("dim", x);
  const bool is_named = call.argument("ord").kind == Argument::Kind::Text;
  if (is_named ? call.text("ord") != "fro" : call.has("ord") && axes.size() == 2)
    fail("of a matrix's norms, only Frobenius's is supported");
  return vector_norm(x, is_named ? 2 : call.real("ord", 2), axes);
}

template <Op op>
Value running(Value x, Call& call) {
  return running_total(op, with_an_axis(x), call.axis("dim", x));
}

// Combines each element with all before it, by steps that double. `combine` gets the earlier ones
// first.
Results scan_by_doubling(Results items, int64_t axis,
                         const std::function<Results(const Results&, const Results&)>& combine) {
  const Dim length = items[0].shape().at(axis);
  const Value index = positions(items[0].graph(), DType::I64, length);
  for (int64_t step = 1; step < length.most(); step *= 2) {
    Results earlier;
    for (const Value item : items)
      earlier.push_back(
          gather(item, maximum(index - scalar_like(index, step), zero_like(index)), axis));
    const Results combined = combine(earlier, items);
    const Value is_first =
        align_to_axis(less(index, scalar_like(index, step)), axis, items[0].rank());
    for (size_t i = 0; i < items.size(); ++i) items[i] = select(is_first, items[i], combined[i]);
  }
  return items;
}

// Of equal ones the last counts, and NaN beats every number.
Results running_extreme(Call& call) {
  const Value x = with_an_axis(call.self());
  const int64_t axis = call.axis("dim", x);
  const bool is_greatest = call.mentions("cummax");
  const Value places = iota(call.graph(), {DType::I64, x.shape()}, axis);
  return scan_by_doubling({x, places}, axis, [&](const Results& a, const Results& b) {
    const Value is_later =
        is_nan(b[0]) | (is_greatest ? less_equal(a[0], b[0]) : less_equal(b[0], a[0]));
    return Results{select(is_later, b[0], a[0]), select(is_later, b[1], a[1])};
  });
}

Value running_log_sum(Value x, Call& call) {
  return scan_by_doubling(
      {with_an_axis(x)}, call.axis("dim", x),
      [](const Results& a, const Results& b) { return Results{log_add_exp(a[0], b[0])}; })[0];
}

}  // namespace

Value vector_norm(Value x, double order, const Ints& axes) {
  if (std::isinf(order)) return reduce(order > 0 ? Op::ReduceMax : Op::ReduceMin, abs(x), axes);
  if (order == 0) return reduce(Op::ReduceSum, cast(!is_zero(x), x.dtype()), axes);
  if (order == 1) return reduce(Op::ReduceSum, abs(x), axes);
  if (order == 2) return root_of_sum(reduce(Op::ReduceSum, x * x, axes));
  return pow(reduce(Op::ReduceSum, pow(abs(x), scalar_like(x, order)), axes),
             scalar_like(x, 1 / order));
}

Operators reduction_operators() {
  return {
      {"sum", reduced<Op::ReduceSum>, Operator::ByParts},
      {"prod", reduced<Op::ReduceProduct>},
      {"mean", [](Value x, Call& call) { return mean(x, call.axes("dim", x)); }, Operator::ByParts},
      {"nansum", [](Value x, Call& call) { return reduced<Op::ReduceSum>(without_nans(x), call); }},
      {"count_nonzero", [](Call& call) { return counted(call.operand(0, DType::Bool), call); }},
      {"amax", reduced<Op::ReduceMax>},
      {"amin", reduced<Op::ReduceMin>},
      {"aminmax",
       [](Call& call) {
         return Results{reduced<Op::ReduceMin>(call.self(), call),
                        reduced<Op::ReduceMax>(call.self(), call)};
       }},
      {"max", extreme<Op::ReduceMax>},
      {"min", extreme<Op::ReduceMin>},
      {"argmax", extreme_position<Op::ReduceMax>},
      {"argmin", extreme_position<Op::ReduceMin>},
      {"any", reduced_logically<Op::ReduceMax>},
      {"all", reduced_logically<Op::ReduceMin>},
      {"logsumexp", [](Value x, Call& call) { return log_sum_exp(x, call.axes("dim", x)); }},
      {"var var_mean std std_mean", spread},
      {"linalg_vector_norm norm", norm},
      {"linalg_norm", linalg_norm},
      {"nanmean",
       [](Value x, Call& call) {
         return reduced<Op::ReduceSum>(without_nans(x), call) / counted(!is_nan(x), call);
       }},
      {"cumsum", running<Op::RunningSum>, Operator::ByParts},
      {"cumprod", running<Op::RunningProduct>},
      {"cummax cummin", running_extreme},
      {"logcumsumexp", running_log_sum},
  };
}

}  // namespace tenon::torch
