// Reductions and running totals.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::onnx {
namespace {

template <Op kOp>
Value plain(Value x, const Ints& axes) {
  return reduce(kOp, x, axes);
}

Value sum(Value x, const Ints& axes) { return reduce(Op::ReduceSum, x, axes); }
Value sum_of_squares(Value x, const Ints& axes) { return sum(x * x, axes); }
Value l1_norm(Value x, const Ints& axes) { return sum(abs(x), axes); }
Value log_sum(Value x, const Ints& axes) { return log(sum(x, axes)); }

using Reduction = Value (*)(Value, const Ints&);

template <Reduction kReduction>
Value in_floats(Value x, const Ints& axes) {
  return cast(kReduction(is_float(x.dtype()) ? x : cast(x, DType::F64), axes), x.dtype());
}

// The axes are an input from opset `kSince` on.
template <Reduction kReduction, int64_t kSince = 18>
Results import_reduction(Call& call) {
  const Value x = call.input(0);
  Ints axes = resolve_axes(call.fixed_list("axes", 1, kSince).value_or(Ints()), x.rank());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = axes_from(0, x.rank());
  const Value result = kReduction(x, axes);
  return call.flag("keepdims", true) ? result : squeeze(result, axes);
}

template <Op kOp>
Results import_arg(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Value result = position_of_extreme(kOp, x, axis, call.flag("select_last_index"));
  return call.flag("keepdims", true) ? result : squeeze(result, {axis});
}

template <Op kOp>
Results import_running_total(Call& call) {
  Value x = call.input(0);
  const int64_t axis = resolve_axis(call.input_int(1), x.rank());
  const Dim length = x.shape()[axis];
  const auto oriented = [&](Value y) {
    return call.flag("reverse") ? slice_axis(y, axis, length - 1, length, -1) : y;
  };
  x = oriented(x);
  if (call.flag("exclusive")) {
    Shape low(x.rank());
    low[axis] = 1;
    const Value first = kOp == Op::RunningSum ? zero_like(x) : one_like(x);
    x = slice_axis(pad(x, first, low, Shape(x.rank())), axis, 0, length);
  }
  const Value total = running_total(kOp, x, axis);
  // Arithmetic on shapes follows only primitives.
  return oriented(call.known().find_elements(x) ? decompose_running_total(total) : total);
}

Results import_top_k(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = resolve_axis(call.integer("axis", -1), x.rank());
  const Dim count = call.opset() < 10 ? call.integer("k") : call.input_dim(1);
  if (provably_less(count, 0) || provably_less(x.shape()[axis], count)) {
    fail("cannot take {} elements along axis {} of {}", to_string(count), axis,
         to_string(x.type()));
  }
  call.sizes().require(min(count, x.shape()[axis] - count) + 1, "it cannot take {} elements",
                       {count});
  // Where any order will do, so will this one.
  call.ignore("sorted");
  const Value order = arg_sort(x, axis, count, call.flag("largest", true));
  return std::vector{gather_elements(x, order, axis), order};
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", import_arg<Op::ReduceMax>},
    {"ArgMin", import_arg<Op::ReduceMin>},
    {"CumProd", import_running_total<Op::RunningProduct>},
    {"CumSum", import_running_total<Op::RunningSum>},
    {"ReduceL1", import_reduction<l1_norm>},
    {"ReduceL2", import_reduction<in_floats<l2_norm>>},
    {"ReduceLogSum", import_reduction<in_floats<log_sum>>},
    {"ReduceLogSumExp", import_reduction<in_floats<log_sum_exp>>},
    {"ReduceMax", import_reduction<plain<Op::ReduceMax>>},
    {"ReduceMean", import_reduction<mean>},
    {"ReduceMin", import_reduction<plain<Op::ReduceMin>>},
    {"ReduceProd", import_reduction<plain<Op::ReduceProduct>>},
    {"ReduceSum", import_reduction<sum, 13>},
    {"ReduceSumSquare", import_reduction<sum_of_squares>},
    {"TopK", import_top_k},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace tenon::onnx
