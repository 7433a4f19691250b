// The operators of the domain com.microsoft that ONNX Runtime's quantisation tools write.
#include "operators/block_weights.h"
#include "operators/quantization.h"
#include "tenon/sdk/frontend/number_formats.h"

namespace tenon::onnx {
namespace {

// (x, scale, zero point, the result's scale and zero point).
Value quantized_unary(std::string_view type, Call& call) {
  const OutputQuantization quantize(call, 3, call.input(0).dtype());
  return quantize(import_as(type, call, 5, {dequantized_input(call, 0)}));
}

Results quantized_pool(std::string_view type, Call& call) {
  if (call.flag("channels_last")) {
    fail("channels_last is not supported; use the model from before ONNX Runtime optimised it");
  }
  return quantized_unary(type, call);
}

Results import_qlinear_sigmoid(Call& call) { return quantized_unary("Sigmoid", call); }
Results import_qlinear_leaky_relu(Call& call) { return quantized_unary("LeakyRelu", call); }
Results import_qlinear_average_pool(Call& call) { return quantized_pool("AveragePool", call); }
Results import_qlinear_global_pool(Call& call) { return quantized_pool("GlobalAveragePool", call); }

template <Op kOp>
Results quantized_binary(Call& call) {
  const OutputQuantization quantize(call, 6, call.input(0).dtype());
  return quantize(operation(kOp, {dequantized_input(call, 0), dequantized_input(call, 3)}));
}

// It names the opset whose Softmax it stands for.
Results import_qlinear_softmax(Call& call) {
  const OutputQuantization quantize(call, 3, call.input(0).dtype());
  const Value x = dequantized_input(call, 0);
  const bool flattens = call.integer("opset") < 13;
  const int64_t axis = resolve_axis(call.integer("axis", flattens ? 1 : -1), x.rank());
  return quantize(reshape(softmax(flattens ? flatten_from(x, axis) : x, axis), x.shape()));
}

Results import_qlinear_where(Call& call) {
  const OutputQuantization quantize(call, 7, call.input(1).dtype());
  const Value if_true = dequantized_input(call, 1);
  return quantize(select(call.input(0), if_true, dequantized_input(call, 4)));
}

Results import_qlinear_concat(Call& call) {
  const OutputQuantization quantize(call, 0, call.input(2).dtype());
  std::vector<Value> parts;
  for (size_t i = 2; call.has_input(i); i += 3) {
    parts.push_back(quantize(dequantized_input(call, i)));
  }
  return concat(parts, resolve_axis(call.integer("axis"), parts[0].rank()));
}

Results import_qgemm(Call& call) {
  std::optional<OutputQuantization> quantize;
  if (call.has_input(7)) quantize.emplace(call, 7, call.input(0).dtype());
  std::vector<std::optional<Value>> inputs{dequantized_input(call, 0),
                                           dequantized_input(call, 3, call.flag("transB") ? 0 : 1)};
  if (call.has_input(6)) {
    const Value scale = call.scalar_input(1) * call.input(4) * call.real("alpha", 1);
    inputs.emplace_back(dequantized_bias(call.input(6), scale));
  }
  const Value y = import_as("Gemm", call, 9, std::move(inputs));
  return quantize ? (*quantize)(y) : y;
}

// The bias is the last input that the operator can have.
Value matmul_with_bias(Call& call, Value a, Value b, size_t bias_index) {
  const auto bias =
      call.has_input(bias_index) ? std::optional(call.input(bias_index)) : std::nullopt;
  const Value product = import_as("MatMul", call, bias_index + 1, {a, b});
  return bias ? product + *bias : product;
}

Results import_dynamic_quantize_matmul(Call& call) {
  const std::vector<Value> a = quantize_dynamically(call.float_input(0));
  return matmul_with_bias(call, dequantize(a[0], a[1], a[2]), dequantized_input(call, 1), 4);
}

// (a, b, their scales, their zero points, bias).
Results import_matmul_integer_to_float(Call& call) {
  const auto factor = [&](size_t index) {
    const Value q = call.input(index);
    const Value zero = call.has_input(4 + index) ? call.input(4 + index) : zero_like(q);
    return dequantize(q, call.float_input(2 + index), zero);
  };
  return matmul_with_bias(call, factor(0), factor(1), 6);
}

// [rows, fields].
Value unpack_bits(Value bytes, const Dim& rows, int64_t bits) {
  return unpack_fields(reshape(bytes, {rows, floor_div(element_count(bytes.shape()), rows)}), bits);
}

int64_t field_bits(Call& call) {
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("'bits' must be 2, 4 or 8, not {}", bits);
  return bits;
}

std::optional<Value> zero_points_of(Call& call) {
  return call.has_input(3) ? std::optional(call.input(3)) : std::nullopt;
}

// Each column of the weights is cut into blocks, which have a scale and a zero point each.
Results import_matmul_nbits(Call& call) {
  const int64_t bits = field_bits(call);
  const int64_t block = call.count("block_size");
  const int64_t depth = call.count("K");
  const int64_t columns = call.count("N");
  if (call.has_input(4)) fail("reordered groups (g_idx) are not supported; quantise without them");
  const bool allows_int8 = call.integer("accuracy_level", 0) == 4;
  const Value x = call.float_input(0);
  const auto packed =
      pack({call.input(1), call.float_input(2), zero_points_of(call), columns, depth, block, bits});
  if (packed && x.dtype() == call.input(2).dtype()) {
    const Value y = cast(packed->multiply(widen(x), allows_int8), x.dtype());
    return call.has_input(5) ? y + call.input(5) : y;
  }

  const Dim blocks = ceil_div(depth, block);
  const Value q = reshape(unpack_bits(call.input(1), columns, bits), {columns, blocks, block});
  const Value scale = reshape(call.float_input(2), {columns, blocks, 1});
  Value zero = scalar_like(q, int64_t{1} << (bits - 1));
  if (call.has_input(3) && !is_float(call.input(3).dtype())) {
    zero = slice_axis(unpack_bits(call.input(3), columns, bits), 1, 0, blocks);
    zero = reshape(zero, scale.shape());
  } else if (call.has_input(3)) {
    zero = reshape(call.input(3), scale.shape());
  }
  const Value weights =
      is_float(zero.dtype()) ? (cast(q, scale.dtype()) - zero) * scale : dequantize(q, scale, zero);
  const Value matrix = transpose_matrix(slice_axis(flatten_from(weights, 1), 1, 0, depth));
  return matmul_with_bias(call, x, matrix, 5);
}

// Only the rows that the indices name are dequantised. An index out of range gives zeros.
Results import_gather_block_quantized(Call& call) {
  const Value data = call.input(0);
  const int64_t rank = data.rank();
  const int64_t axis = resolve_axis(call.integer("gather_axis", 0), rank);
  const int64_t blocked = resolve_axis(call.integer("quantize_axis", 1), rank);
  const int64_t bits = field_bits(call);
  const bool is_bytes = call.contents(0).dtype.empty();
  Shape shape = data.shape();
  if (is_bytes) shape.back() = shape.back() * (8 / bits);
  if (is_bytes && bits < 8 && axis == rank - 1) fail("it cannot gather along the packed axis");
  int64_t block = checked_count("block_size", call.integer("block_size", 128), 0);
  if (block == 0) block = shape[blocked].constant();

  const Value given = cast(call.input(1), DType::I64);
  const Value rows = dim_like(given, shape[axis]);
  const Value is_inside = less_equal(-rows, given) & less(given, rows);
  const Value indices =
      select(is_inside, select(is_negative(given), given + rows, given), zero_like(given));
  const Value scales = require_rank(call.float_input(2), rank);
  const auto with_zeros_outside = [&](Value y) {
    return cast(select(align_to_axis(is_inside, axis, y.rank()), y, zero_like(y)), scales.dtype());
  };
  // An embedding that is tied to a MatMulNBits then has the same bytes, which are stored once.
  if (is_bytes && rank == 2 && axis == 0 && blocked == 1 && is_constant(shape) &&
      scales.shape()[0] == shape[0]) {
    const auto packed = pack({data, scales, zero_points_of(call), shape[0].constant(),
                              shape[1].constant(), block, bits});
    if (packed) return with_zeros_outside(packed->gather_rows(indices));
  }
  const auto parameter = [&](Value all) {
    Shape blocks = shape;
    blocks[blocked] = ceil_div(shape[blocked], block);
    all = broadcast(all, blocks);
    if (blocked == axis) return gather(all, indices / scalar_like(indices, block), axis);
    const int64_t along = blocked < axis ? blocked : blocked + indices.rank() - 1;
    const Value spread = repeat_elements(gather_numbers(all, indices, axis), along, block);
    return slice_axis(spread, along, 0, shape[blocked]);
  };
  Value q = gather_numbers(data, indices, axis);
  if (is_bytes) q = unpack_fields(q, bits);
  Value zero = scalar_like(q, is_bytes ? int64_t{1} << (bits - 1) : 0);
  if (call.has_input(3)) {
    zero = is_bytes ? unpack_fields(require_rank(call.input(3), rank), bits) : call.input(3);
    zero = parameter(slice_axis(zero, rank - 1, 0, scales.shape().back()));
  }
  const Value scale = widen(parameter(scales));
  return with_zeros_outside((cast(q, scale.dtype()) - cast(zero, scale.dtype())) * scale);
}

constexpr Operator kMicrosoftOperators[] = {
    {"com.microsoft.DequantizeLinear", import_dequantize_linear},
    {"com.microsoft.DynamicQuantizeMatMul", import_dynamic_quantize_matmul},
    {"com.microsoft.GatherBlockQuantized", import_gather_block_quantized},
    {"com.microsoft.MatMulIntegerToFloat", import_matmul_integer_to_float},
    {"com.microsoft.MatMulNBits", import_matmul_nbits},
    {"com.microsoft.QGemm", import_qgemm},
    {"com.microsoft.QLinearAdd", quantized_binary<Op::Add>},
    {"com.microsoft.QLinearAveragePool", import_qlinear_average_pool},
    {"com.microsoft.QLinearConcat", import_qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", import_qlinear_global_pool},
    {"com.microsoft.QLinearLeakyRelu", import_qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", quantized_binary<Op::Mul>},
    {"com.microsoft.QLinearSigmoid", import_qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", import_qlinear_softmax},
    {"com.microsoft.QLinearWhere", import_qlinear_where},
    {"com.microsoft.QuantizeLinear", import_quantize_linear},
};

}  // namespace

std::span<const Operator> microsoft_operators() { return kMicrosoftOperators; }

}  // namespace tenon::onnx
