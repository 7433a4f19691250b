// Operators that make a tensor from attributes or from shapes.
#include <algorithm>
#include <cmath>

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Tensor constant_of(Call& call) {
  if (call.has("value_string") || call.has("value_strings")) {
    call.set_output_contents(0, {std::string(kString)});
    return call.has("value_string") ? Tensor::scalar(DType::I64, call.text_position("value_string"))
                                    : vector_of(DType::I64, call.text_positions("value_strings"));
  }
  if (call.has("sparse_value")) return call.tensor("sparse_value");
  if (call.has("value_int")) return Tensor::scalar(DType::I64, call.integer("value_int"));
  if (call.has("value_float")) return Tensor::scalar(DType::F32, call.real("value_float"));
  if (call.has("value_ints")) return vector_of(DType::I64, call.ints("value_ints"));
  if (call.has("value_floats")) return vector_of(DType::F32, call.reals("value_floats"));
  fail("it has no value");
}

Value value_attribute(Call& call) {
  const LazyTensor& stored = call.stored("value");
  call.set_output_contents(0, stored.contents);
  return add_stored(call.graph(), stored, call.tensor("value"));
}

Results import_constant(Call& call) {
  return call.has("value") ? value_attribute(call) : call.graph().add_constant(constant_of(call));
}

Results import_constant_of_shape(Call& call) {
  const Value fill = call.has("value") ? value_attribute(call)
                                       : call.graph().add_constant(Tensor::scalar(DType::F32, 0.0));
  return broadcast(reshape(fill, {}), call.input_dims(0));
}

Results import_shape(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const Shape dims =
      dims_between(x, bound(call.integer("start", 0)), bound(call.integer("end", x.rank())));
  return materialize(call.graph(), {DType::I64, {std::ssize(dims)}}, dims);
}

Results import_size(Call& call) {
  return dim_value(call.graph(), element_count(call.input(0).shape()));
}

Dim range_length(Call& call) {
  KnownValues& known = call.known();
  const std::vector<Value> inputs = call.inputs();
  const auto is_cheap = [&](Value x) { return known.is_cheap_to_demand(x); };
  const auto is_whole = [&](Value x) { return !is_float(x.dtype()) || known.find_elements(x); };
  const bool has_fixed_step = is_cheap(inputs[2]);
  if (std::ranges::all_of(inputs, is_whole) && has_fixed_step) {
    const auto number = [&](size_t index) { return call.input_dims(index, -kMaxOpenSize)[0]; };
    const Dim distance = number(1) - number(0);
    const Dim step = number(2);
    if (step == 0) fail("the step must not be 0");
    call.sizes().require(max(step, -step), "the step must not be 0");
    const Dim length =
        max(max(ceil_div(distance, max(step, 0)), ceil_div(-distance, max(-step, 0))), 0);
    return std::ranges::all_of(inputs, is_cheap) ? length : call.sizes().define(length);
  }
  const auto is_fixed = [&](Value x) {
    return known.find_tensor(x) || (is_cheap(x) && !known.find_elements(x));
  };
  if (std::ranges::all_of(inputs, is_fixed)) {
    const double length =
        std::ceil((call.input_reals(1)[0] - call.input_reals(0)[0]) / call.input_reals(2)[0]);
    if (!std::isfinite(length)) fail("the range has no end");
    return max(std::get<int64_t>(convert(length, DType::I64)), 0);
  }
  // The quotient is rounded as a double, which a step of 1 does not need.
  const DType dtype = known.find_elements(inputs[2]) == Elements{1} ? DType::F32 : DType::F64;
  const Value length = ceil(cast(inputs[1] - inputs[0], dtype) / cast(inputs[2], dtype));
  return known.run_time_dims().read(call.name(), maximum(length, zero_like(length)),
                                    {0, kMaxOpenSize}, kTypicalSize);
}

Results import_range(Call& call) {
  const Value start = call.scalar_input(0);
  call.scalar_input(1);
  const Value step = call.scalar_input(2);
  // It concerns only 16-bit floats, which are computed on in float32.
  if (call.opset() >= 27) call.ignore("stash_type");
  return positions(call.graph(), start.dtype(), range_length(call)) * step + start;
}

Results import_eye_like(Call& call) {
  const Value x = call.input(0);
  require_count("the input's shape", x.rank(), 2);
  const DType dtype = call.has("dtype") ? dtype_from_code(call.integer("dtype")) : x.dtype();
  const Value diagonal = diagonal_offsets(call.graph(), x.shape());
  return cast(equal(diagonal, dim_like(diagonal, call.integer("k", 0))), dtype);
}

constexpr Operator kSourceOperators[] = {
    {"Constant", import_constant}, {"ConstantOfShape", import_constant_of_shape},
    {"EyeLike", import_eye_like},  {"Range", import_range},
    {"Shape", import_shape},       {"Size", import_size},
};

}  // namespace

std::span<const Operator> source_operators() { return kSourceOperators; }

}  // namespace tenon::onnx
