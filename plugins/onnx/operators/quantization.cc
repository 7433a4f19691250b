// The standard's quantised operators. Each is a plain operator between Dequantize and Quantize, so
// a target that multiplies integers has one pattern to look for.
#include "operators/quantization.h"

#include <algorithm>

#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/number_formats.h"

namespace tenon::onnx {
namespace {

Value zero_of(Graph& graph, DType dtype) { return graph.add_constant(Tensor::scalar(dtype, 0.0)); }

Value zero_point(Call& call, size_t index, DType dtype) {
  return call.has_input(index) ? call.input(index) : zero_of(call.graph(), dtype);
}

Value fitted(Value parameter, Value x, int64_t axis) {
  if (element_count(parameter.shape()) == 1) return reshape(parameter, {});
  if (parameter.rank() == 1) {
    parameter = align_to_axis(parameter, resolve_axis(axis, x.rank()), x.rank());
  }
  Shape shape = parameter.shape();
  for (int64_t i = 1; i <= std::min(parameter.rank(), x.rank()); ++i) {
    Dim& size = shape.end()[-i];
    const Dim& wanted = x.shape().end()[-i];
    if (size.is_constant()) continue;
    require(x.graph(), max(where_equal(size, wanted), where_equal(size, 1)),
            "has {} scales or zero points for an axis of {}", {size, wanted});
    size = wanted;
  }
  parameter = stretch(parameter, shape);
  if (broadcast_shapes(parameter.shape(), x.shape()) != x.shape()) {
    fail("a scale or zero point of shape {} does not fit a tensor of shape {}",
         to_string(parameter.shape()), to_string(x.shape()));
  }
  return parameter;
}

// The scale and the zero point of QuantizeLinear or DequantizeLinear, fitted to its first input.
std::pair<Value, Value> linear_parameters(Call& call, DType integers) {
  const Value x = call.input(0);
  const int64_t axis = call.integer("axis", 1);
  const int64_t block = checked_count("block_size", call.integer("block_size", 0), 0);
  const auto fit = [&](Value parameter) {
    if (block == 0 || element_count(parameter.shape()) == 1) {
      return fitted(parameter, x, x.rank() == 1 ? 0 : axis);
    }
    const int64_t along = resolve_axis(axis, x.rank());
    Shape blocks = x.shape();
    blocks[along] = ceil_div(blocks[along], block);
    require_same_shape(blocks, parameter.shape(),
                       fmt::format("for blocks of {}, scales and zero points", block));
    const Dim& size = x.shape()[along];
    const Value spread = repeat_elements(parameter, along, std::min(block, size.bounds().max));
    return slice_axis(spread, along, 0, size);
  };
  return {fit(call.float_input(1)), fit(zero_point(call, 2, integers))};
}

DType dtype_attribute(Call& call, std::string_view name, DType otherwise) {
  const int64_t code = call.integer(name, 0);
  return code == 0 ? otherwise : dtype_from_code(code);
}

// The quotient is rounded to the scale's precision before it is rounded to the format.
Value quantize_narrowly(Call& call, const NumberFormat& format) {
  const auto [scale, zero] = linear_parameters(call, format.holder());
  const DType precision = dtype_attribute(call, "precision", scale.dtype());
  const Value quotient = widen(cast(call.input(0), precision) / cast(scale, precision));
  const Rounding rounding{.saturates = call.flag("saturate", true)};
  call.set_output_contents(0, {std::string(format.name)});
  if (!format.is_integer()) {
    return round_to(format, call.has_input(2) ? quotient + cast(zero, quotient.dtype()) : quotient,
                    rounding);
  }
  const Value wide = operation(Op::Quantize, {quotient, one_like(quotient), zero});
  const auto [least, greatest] = format.range();
  return clamp(wide, scalar_like(wide, least), scalar_like(wide, greatest));
}

Results import_dynamic_quantize_linear(Call& call) {
  return quantize_dynamically(call.float_input(0));
}

Results import_matmul_integer(Call& call) {
  return import_as("MatMul", call, 4, {centred_input(call, 0, 2, -2), centred_input(call, 1, 3)});
}

Results import_conv_integer(Call& call) {
  return import_as("Conv", call, 4, {centred_input(call, 0, 2, 1), centred_input(call, 1, 3, 0)});
}

Results import_qlinear_matmul(Call& call) {
  const OutputQuantization quantize(call, 6, call.input(0).dtype());
  return quantize(
      import_as("MatMul", call, 8, {dequantized_input(call, 0, -2), dequantized_input(call, 3)}));
}

Results import_qlinear_conv(Call& call) {
  const OutputQuantization quantize(call, 6, call.input(0).dtype());
  std::vector<std::optional<Value>> inputs{dequantized_input(call, 0, 1),
                                           dequantized_input(call, 3, 0)};
  if (call.has_input(8)) {
    inputs.emplace_back(dequantized_bias(call.input(8), call.scalar_input(1) * call.input(4)));
  }
  return quantize(import_as("Conv", call, 9, std::move(inputs)));
}

constexpr Operator kQuantizationOperators[] = {
    {"ConvInteger", import_conv_integer},
    {"DequantizeLinear", import_dequantize_linear},
    {"DynamicQuantizeLinear", import_dynamic_quantize_linear},
    {"MatMulInteger", import_matmul_integer},
    {"QLinearConv", import_qlinear_conv},
    {"QLinearMatMul", import_qlinear_matmul},
    {"QuantizeLinear", import_quantize_linear},
};

}  // namespace

Value dequantize(Value q, Value scale, Value zero, int64_t axis) {
  return operation(Op::Dequantize, {q, fitted(scale, q, axis), fitted(zero, q, axis)});
}

Value dequantized_input(Call& call, size_t index, int64_t axis) {
  const Value q = call.input(index);
  const Value scale = widen(call.float_input(index + 1));
  return dequantize(q, scale, zero_point(call, index + 2, q.dtype()), axis);
}

Value centred_input(Call& call, size_t index, size_t zero_index, int64_t axis) {
  const Value q = call.input(index);
  const Value one = call.graph().add_constant(Tensor::scalar(DType::I32, 1.0));
  return dequantize(q, one, zero_point(call, zero_index, q.dtype()), axis);
}

Value dequantized_bias(Value bias, Value scale) {
  const Value stretched = broadcast(bias, broadcast_shapes(bias.shape(), scale.shape()));
  return dequantize(stretched, scale, zero_like(bias));
}

OutputQuantization::OutputQuantization(Call& call, size_t index, DType dtype)
    : scale_(widen(call.scalar_input(index))),
      zero_(call.has_input(index + 1) ? call.scalar_input(index + 1)
                                      : zero_of(call.graph(), dtype)) {}

std::vector<Value> quantize_dynamically(Value x) {
  const Value zero = zero_like(x);
  const auto extreme = [&](Op op) { return reshape(reduce(op, x, axes_from(0, x.rank())), {}); };
  const Value least = minimum(extreme(Op::ReduceMin), zero);
  const Value range = maximum(extreme(Op::ReduceMax), zero) - least;
  // Any scale suits a tensor of zeros but the formula's, by which nothing can be divided.
  const Value scale = select(equal(range, zero), one_like(x), range / scalar_like(x, 255.0));
  const Value offset = operation(Op::Quantize, {-least, scale, zero_of(x.graph(), DType::U8)});
  return {operation(Op::Quantize, {x, scale, offset}), scale, offset};
}

Results import_quantize_linear(Call& call) {
  const int64_t code = call.integer("output_dtype", 0);
  if (const NumberFormat* format =
          find_number_format(code != 0 ? dtype_name(code) : call.contents(2).dtype))
    return quantize_narrowly(call, *format);
  // It concerns only the 8-bit floats.
  call.ignore("saturate");
  const DType given = call.has_input(2) ? call.input(2).dtype() : DType::U8;
  const DType integers = dtype_attribute(call, "output_dtype", given);
  const auto [scale, zero] = linear_parameters(call, integers);
  if (zero.dtype() != integers) fail("'output_dtype' must be the type of the zero point");
  const DType precision = dtype_attribute(call, "precision", scale.dtype());
  const Value x = cast(call.input(0), precision);
  if (!is_short_float(precision)) return operation(Op::Quantize, {x, cast(scale, precision), zero});
  // The quotient is rounded to 16 bits before it is rounded to an integer.
  const Value quotient = widen(x / cast(scale, precision));
  return operation(Op::Quantize, {quotient, one_like(quotient), zero});
}

Results import_dequantize_linear(Call& call) {
  const Value q = call.input(0);
  const auto [scale, zero] = linear_parameters(call, q.dtype());
  const DType result = dtype_attribute(call, "output_dtype", scale.dtype());
  if (is_float(q.dtype())) return cast((q - zero) * cast(scale, q.dtype()), result);
  return operation(Op::Dequantize, {q, cast(scale, result), zero});
}

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace tenon::onnx
