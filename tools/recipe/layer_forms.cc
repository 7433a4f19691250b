#include "tenon/recipe/layer_forms.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/rewrite.h"
#include "tenon/recipe/custom_encoding.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::recipe {
namespace {

using Kind = Layer::Kind;

Value constant_beside(Value x, const std::vector<float>& numbers) {
  return x.graph().add_constant(frontend::vector_of(DType::F32, numbers));
}

Value byte_beside(Value x, DType dtype, double value) {
  return x.graph().add_constant(Tensor::scalar(dtype, value));
}

// A convolution's padding must stay zero.
bool centres(const Layer& layer, const Choice& choice) {
  return layer.kind == Kind::MatMul && !choice.mean.empty();
}

Value times_smoothing(Value x, const Choice& choice) {
  return choice.smoothing.empty() ? x : x * constant_beside(x, choice.smoothing);
}

Value over_smoothing(Value x, const Choice& choice) {
  if (choice.smoothing.empty()) return x;
  std::vector<float> inverses = choice.smoothing;
  for (float& each : inverses) each = 1 / each;
  return x * constant_beside(x, inverses);
}

Value less_error(Value y, std::vector<float> error) {
  for (float& each : error) each = -each;
  return error.empty() ? y : y + constant_beside(y, error);
}

// The layer's own operation, on other operands.
Value product_like(Value copy, Value x, Value weights) {
  Node node = copy.node();
  node.type.dtype = DType::F32;
  return clone(copy.graph(), node, {x, reshape(weights, copy.operand(1).shape())});
}

Value dequantized(Value copy, const Int8Weights& weights) {
  Graph& graph = copy.graph();
  const Tensor codes = weights.codes.reshaped(to_ints(copy.operand(1).shape()));
  return operation(Op::Dequantize, {graph.add_constant(codes), graph.add_constant(weights.scales),
                                    byte_beside(copy, DType::I8, 0)});
}

// [columns, rows].
Tensor smoothed_by_column(const Weights& weights, const Choice& choice) {
  return Tensor::make(DType::F32, {weights.columns, weights.rows()}, [&](void* memory) {
    weights.for_each_run([&](int64_t row, int64_t channel, int64_t first, int64_t end) {
      for (int64_t column = first; column < end; ++column) {
        static_cast<float*>(memory)[(column * weights.rows()) + row] =
            weights.row(row)[column] * at_channel(choice.smoothing, channel, 1);
      }
    });
  });
}

// As F32, over a Constant of F16 that the passes leave alone.
Value halved(Value weights, const Layer& layer) {
  if (weights.op() != Op::Constant)
    return clone(weights.graph(), weights.node(), {halved(weights.operand(0), layer)});
  Graph& graph = weights.graph();
  const Tensor halves =
      evaluate_node(graph, cast(weights, DType::F16).node(), {weights.node().tensor});
  if (std::ranges::any_of(halves.elements<Float16>(), [](float x) { return std::isinf(x); })) {
    fail("the layer '{}' has weights that are too large for float16; use int8, or a recipe",
         layer.name);
  }
  return frontend::decode_weights(kFloat16, graph.add_constant(halves), widen);
}

}  // namespace

RoundedInput round_input(Value x, const Layer& layer, const Choice& choice) {
  constexpr float kSteps = 255;
  constexpr float kLeastScale = 1e-20F;
  x = widen(x);
  if (centres(layer, choice)) x = x - constant_beside(x, choice.mean);
  if (choice.input == Input::Dynamic) {
    x = over_smoothing(x, choice);
    const Ints axes = frontend::axes_from(layer.kind == Kind::Conv ? 0 : x.rank() - 1, x.rank());
    const Value scale = frontend::maximum(
        reduce(Op::ReduceMax, frontend::abs(x), axes) * (1.0 / 127), scalar_like(x, kLeastScale));
    const Value zero = byte_beside(x, DType::U8, 128);
    return {operation(Op::Quantize, {x, scale, zero}), scale, zero};
  }
  // Zero must be one of the steps.
  const float low = std::min(choice.range.low, 0.0F);
  const float step = std::max((std::max(choice.range.high, 0.0F) - low) / kSteps, kLeastScale);
  const Value scale = scalar_like(x, step);
  const Value zero = byte_beside(x, DType::U8, std::rint(-low / step));
  const auto quantized = [&](Value floats) {
    return operation(Op::Quantize, {floats, times_smoothing(scale, choice), zero});
  };
  // Rounding keeps order, so a pool can take the bytes.
  if (x.op() != Op::MaxPool) return {quantized(x), scale, zero};
  return {clone(x.graph(), x.node(), {quantized(x.operand(0))}), scale, zero};
}

Value restore_input(const RoundedInput& rounded, const Layer& layer, const Choice& choice,
                    DType dtype) {
  const Value x = operation(Op::Dequantize,
                            {rounded.codes, times_smoothing(rounded.scale, choice), rounded.zero});
  return cast(centres(layer, choice) ? x + constant_beside(x, choice.mean) : x, dtype);
}

Value LayerForms::on_integers(Value copy, const RoundedInput& input, const Layer& layer,
                              const Choice& choice) const {
  const Weights weights(prepared_, layer);
  Int8Weights rounded = round_to_int8(weights, choice, /*limits_pairs=*/true);
  if (centres(layer, choice)) {
    std::ranges::fill(rounded.mean_error, 0);
    weights.for_each_run([&](int64_t row, int64_t channel, int64_t first, int64_t end) {
      for (int64_t column = first; column < end; ++column)
        rounded.mean_error[column] -= choice.mean[channel] * weights.row(row)[column];
    });
  }
  const Value x = operation(Op::Dequantize, {input.codes, input.scale, input.zero});
  return less_error(product_like(copy, x, dequantized(copy, rounded)), rounded.mean_error);
}

Value LayerForms::on_floats(Value copy, const Layer& layer, const Choice& choice) {
  // A shorter filter has no room for a block's scale.
  constexpr int64_t kLeastRowsForBlocks = 2 * sdk::kBlockValues;
  const bool is_table = layer.kind == Kind::Table;
  if (choice.weights == kFloat16) {
    if (is_short_float(copy.dtype())) return widen(copy);
    return is_table ? gather(halved(copy.operand(0), layer), copy.operand(1), 0)
                    : product_like(copy, copy.operand(0), halved(copy.operand(1), layer));
  }
  const bool is_built_in = choice.weights == kInt8 || choice.weights == kInt4;
  const int64_t bits = choice.weights == kInt4 ? 4 : 8;
  if (is_table) return from_blocks(copy, layer, choice, bits);

  const Shape& shape = copy.operand(1).shape();
  const int64_t rows = element_count(shape).constant() / shape.back().constant();
  if (is_built_in && rows >= kLeastRowsForBlocks && (bits == 4 || layer.kind == Kind::MatMul))
    return from_blocks(copy, layer, choice, bits);
  const Weights weights(prepared_, layer);
  const Value x = over_smoothing(widen(copy.operand(0)), choice);
  if (is_built_in) {
    const Int8Weights rounded = round_to_int8(weights, choice, /*limits_pairs=*/false);
    return less_error(product_like(copy, x, dequantized(copy, rounded)), rounded.mean_error);
  }
  const Value decoded = encode_by_hook(copy.graph(), environment_, choice.weights,
                                       smoothed_by_column(weights, choice));
  return product_like(copy, x, transpose_matrix(decoded));
}

Value LayerForms::from_blocks(Value copy, const Layer& layer, const Choice& choice, int64_t bits) {
  const Weights weights(prepared_, layer);
  const NodeId constant = constant_of(prepared_, layer);
  const bool is_by_row =
      layer.kind == Kind::Table || prepared_[prepared_[layer.node].operands[1]].op == Op::Transpose;
  const bool is_plain = choice.smoothing.empty() && choice.mean.empty() && choice.deviation.empty();
  // What a layer has fitted to its own input is no other's.
  const std::tuple key{is_plain ? constant : layer.node, is_by_row, weights.columns, bits};
  std::vector<float> mean_error;
  if (!packed_.contains(key)) {
    BlockWeights rounded = round_in_blocks(weights, choice, bits);
    packed_.try_emplace(key, copy.graph(), rounded.matrix);
    mean_error = std::move(rounded.mean_error);
  }
  const frontend::PackedWeights& packed = packed_.at(key);

  if (layer.kind == Kind::Table) {
    const Value rows = packed.gather_rows(cast(copy.operand(1), DType::I64));
    return slice_axis(rows, rows.rank() - 1, 0, weights.rows());
  }
  const Value x = over_smoothing(widen(copy.operand(0)), choice);
  if (layer.kind == Kind::Conv && sdk::pointwise_conv_as_matmul(copy) == copy) {
    return less_error(product_like(copy, x, slice_axis(packed.decoded(), 0, 0, weights.rows())),
                      mean_error);
  }
  const Value padded = frontend::resized_axis(x, x.rank() - 1, packed.depth());
  return less_error(reshape(packed.multiply(padded, true), copy.shape()), mean_error);
}

}  // namespace tenon::recipe
