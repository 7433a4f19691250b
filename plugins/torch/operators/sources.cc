// Tensors that are made from numbers alone.
#include <numbers>

#include "operators/operators.h"

namespace tenon::torch {
namespace {

// The other arguments give its shape and strides, which are declared.
template <int number>
Value constant_tensor(Call& call) {
  call.ignore({0, "size", "stride", "physical_layout"});
  const Value fill =
      call.graph().add_constant(Tensor::scalar(call.result_dtype(), int64_t{number}));
  return broadcast(fill, call.result_shape());
}

Value full(Call& call) {
  call.ignore({0, "size"});
  return broadcast(
      call.operand(call.has("fill_value") ? "fill_value" : "value", call.result_dtype()),
      call.result_shape());
}

Value counting(Call& call, DType dtype) {
  return positions(call.graph(), dtype, call.result_shape().at(0));
}

bool is_whole(Call& call, Key key) {
  return !call.has(key) || !is_float(call.operand(key).dtype());
}

// As in PyTorch, fractional steps are added up in double precision.
Value range(Call& call) {
  call.ignore({"end"});
  const bool is_exact =
      (is_whole(call, "start") && is_whole(call, "step")) || !is_float(call.result_dtype());
  Value x = counting(call, is_exact ? DType::I64 : DType::F64);
  if (call.has("step")) x = x * call.factor("step", x, 1);
  return call.has("start") ? x + call.factor("start", x, 0) : x;
}

// Each half counts from its own end, so that both ends are exact.
Value evenly_spaced(Call& call) {
  const DType given = call.result_dtype();
  const Value index = counting(call, is_float(given) ? arithmetic_dtype(given) : DType::F64);
  const Dim steps = call.size("steps");

  const auto end_at = [&](Key key) {
    return cast(call.operand(key, is_float(given) ? index.dtype() : given), index.dtype());
  };
  const Value start = end_at("start");
  const Value end = end_at("end");
  const Value last = dim_like(index, max(steps - 1, 1));
  const Value step = (end - start) / last;
  const Value x = select(less(index, dim_like(index, max(floor_div(steps, 2), 1))),
                         start + step * index, end - step * (last - index));
  return call.mentions("logspace") ? pow(call.factor("base", x, 10), x) : x;
}

Value identity_matrix(Call& call) {
  call.ignore({0, "m"});
  const Shape shape = call.result_shape();
  return is_zero(diagonal_offsets(call.graph(), {shape.at(0), shape.at(1)}));
}

Value cosine_window(Call& call) {
  const Value index = counting(call, call.math_dtype());
  const Dim length = call.size(0);
  if (length == 1) return broadcast(one_like(index), {1});
  const Dim period = call.flag("periodic", true) ? length : length - 1;
  const Value wave = operation(Op::Cos, {index * (2 * std::numbers::pi) / dim_like(index, period)});
  const bool is_hann = call.mentions("hann");
  return wave * -call.real("beta", is_hann ? 0.5 : 0.46) + call.real("alpha", is_hann ? 0.5 : 0.54);
}

}  // namespace

Operators source_operators() {
  return {
      {"_efficientzerotensor zeros zeros_like new_zeros zero empty empty_like empty_strided "
       "empty_permuted new_empty "
       "new_empty_strided",
       constant_tensor<0>, kMoves},
      {"ones ones_like new_ones", constant_tensor<1>},
      {"full full_like new_full fill", full, kMoves},
      {"scalar_tensor", [](Call& call) { return call.operand(0, call.result_dtype()); }, kMoves},
      {"arange", range},
      {"linspace logspace", evenly_spaced},
      {"eye", identity_matrix},
      {"hann_window hamming_window", cosine_window},
  };
}

}  // namespace tenon::torch
