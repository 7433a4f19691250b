// The layers that ONNX Runtime's optimisers fuse, in the domain com.microsoft. Each becomes what
// the unfused model would, so that it reaches the same kernels.
#include "operators/named_activations.h"
#include "operators/sliding.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::onnx {
namespace {

Value plus_input(Call& call, Value x, size_t index) {
  if (!call.has_input(index)) return x;
  return x + call.sizes().stretch_to(call.input(index), x.shape());
}

Value biased_input(Call& call) { return plus_input(call, call.float_input(0), 1); }

Results import_bias_gelu(Call& call) { return gelu(biased_input(call), false); }
Results import_fast_gelu(Call& call) { return gelu(biased_input(call), true); }
Results import_bias_add(Call& call) { return plus_input(call, biased_input(call), 2); }

Results import_quick_gelu(Call& call) {
  const Value x = call.float_input(0);
  const double alpha = call.real("alpha", 1.702);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Results import_bias_split_gelu(Call& call) {
  const Value x = require_rank(biased_input(call), 1);
  const Dim half = floor_div(x.shape().back(), 2);
  const std::vector<Value> halves = split(x, x.rank() - 1, {half, half});
  return halves[0] * gelu(halves[1], false);
}

Results import_gemm_fast_gelu(Call& call) {
  return gelu(plus_input(call, matmul(call.float_input(0), call.input(1)), 2), true);
}

// The two statistics are only for training.
std::vector<Value> with_sum(Call& call, Value y, Value sum) {
  if (call.wants_output(1) || call.wants_output(2)) fail("its statistics are not supported");
  return {y, y, y, sum};
}

Value normalized(Call& call, Value x, size_t gamma) {
  const Value epsilon = scalar_like(x, call.real("epsilon", 1e-12));
  return plus_input(call, layer_norm(x, epsilon) * call.input(gamma), gamma + 1);
}

// The bias goes first, since it belongs to the product before it.
Value skip_sum(Call& call, size_t bias) {
  return plus_input(call, plus_input(call, require_rank(call.float_input(0), 1), bias), 1);
}

Results import_skip_layer_norm(Call& call) {
  const Value sum = skip_sum(call, 4);
  return with_sum(call, normalized(call, sum, 2), sum);
}

Results import_skip_rms_norm(Call& call) {
  const Value sum = skip_sum(call, 3);
  const Value y = rms_norm(sum, sum.rank() - 1, call.real("epsilon", 1e-12)) * call.input(2);
  return with_sum(call, y, sum);
}

Results import_embed_layer_norm(Call& call) {
  const Value ids = call.input(0);
  require_count("the shape of the ids", ids.rank(), 2);
  call.ignore("mask_index_type");
  const auto like_ids = [&](size_t index) {
    return call.sizes().stretch_to(call.input(index), ids.shape());
  };
  const Value places =
      call.has_input(8) ? like_ids(8) : positions(call.graph(), DType::I64, ids.shape()[1]);
  Value sum = gather(call.float_input(2), ids, 0) + gather(call.input(3), places, 0);
  if (call.has_input(1)) sum = sum + gather(call.input(4), like_ids(1), 0);
  Value lengths = broadcast(zero_like(ids), {ids.shape()[0]});
  if (call.has_input(7)) {
    const Value is_token = equal(broadcast(like_ids(7), ids.shape()), one_like(call.input(7)));
    lengths = squeeze(reduce(Op::ReduceSum, cast(is_token, DType::I32), {1}), {1});
  }
  return std::vector{normalized(call, sum, 5), lengths, sum};
}

// It takes and gives the channels first.
Value fused_group_norm(Call& call, Value x) {
  const int64_t groups = call.count("groups");
  const Dim size = floor_div(x.shape()[1], groups);
  require_same_size(size * groups, x.shape()[1], "the channels do not fill the groups");
  const Value grouped =
      reshape(x, {x.shape()[0], groups, size * element_count(dims_between(x, 2, x.rank()))});
  const Value unit =
      reshape(layer_norm(grouped, scalar_like(x, call.real("epsilon", 1e-5))), x.shape());
  const Value y =
      unit * align_to_axis(call.input(1), 1, x.rank()) + align_to_axis(call.input(2), 1, x.rank());
  return call.flag("activation") ? y * sigmoid(y) : y;
}

Results import_group_norm(Call& call) {
  const bool is_last = call.flag("channels_last", true);
  const auto to_first = [&](Value x) { return is_last ? channels_first(x) : x; };
  const auto from_first = [&](Value x) { return is_last ? channels_last(x) : x; };
  Value sum = to_first(require_rank(call.float_input(0), 3));
  if (call.has_input(3)) {
    const Value skip = call.input(3);
    sum = sum +
          call.sizes().stretch_to(
              skip.rank() == 2 ? align_to_axis(skip, 0, sum.rank()) : to_first(skip), sum.shape());
  }
  if (call.has_input(4)) sum = sum + align_to_axis(call.input(4), 1, sum.rank());
  return std::vector{from_first(fused_group_norm(call, sum)), from_first(sum)};
}

Value activated(Call& call, Value y, const std::vector<double>& alpha,
                const std::vector<double>& beta) {
  if (!call.has("activation")) return y;
  return cast(ActivationReader(alpha, beta).read(call.text("activation"))(widen(y)), y.dtype());
}

// The fourth input is added before the activation.
Results import_fused_conv(Call& call) {
  std::vector<std::optional<Value>> inputs = call.given_inputs();
  inputs.resize(4);
  Value y = import_as("Conv", call, 4, {inputs[0], inputs[1], inputs[2]});
  if (inputs[3]) y = y + call.sizes().stretch_to(*inputs[3], y.shape());
  const std::vector<double> parameters = call.optional_reals("activation_params");
  return activated(call, y, parameters,
                   {parameters.begin() + (parameters.empty() ? 0 : 1), parameters.end()});
}

Results import_nhwc_conv(Call& call) {
  std::vector<std::optional<Value>> inputs = call.given_inputs();
  inputs.resize(std::max<size_t>(inputs.size(), 2));
  for (const size_t index : {0, 1})
    inputs[index] = channels_first(require_rank(call.input(index), 3));
  return channels_last(import_as("Conv", call, 3, std::move(inputs)));
}

Results import_fused_gemm(Call& call) {
  const auto parameter = [&](std::initializer_list<std::string_view> names) {
    std::vector<double> values;
    for (const std::string_view name : names) {
      if (call.has(name)) values.push_back(call.real(name));
    }
    return values;
  };
  const Value y = import_as("Gemm", call, 3, call.given_inputs());
  return activated(call, y, parameter({"activation_alpha"}),
                   parameter({"activation_beta", "activation_gamma"}));
}

Results import_fused_matmul(Call& call) {
  const auto factor = [&](size_t index, char letter) {
    Value x = require_rank(call.input(index), 1);
    if (call.flag(fmt::format("transBatch{}", letter)) && x.rank() > 2)
      x = move_axis(x, 0, x.rank() - 2);
    return call.flag(fmt::format("trans{}", letter)) && x.rank() > 1 ? transpose_matrix(x) : x;
  };
  const Value product = import_as("MatMul", call, 2, {factor(0, 'A'), factor(1, 'B')});
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

Results import_distances(Call& call) {
  require_count("the first input's shape", call.input(0).rank(), 2);
  require_count("the second input's shape", call.input(1).rank(), 2);
  const Value gaps = unsqueeze(call.float_input(0), {1}) - call.input(1);
  const Value squares = squeeze(reduce(Op::ReduceSum, gaps * gaps, {2}), {2});
  return call.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares)
                                                                            : squares;
}

constexpr Operator kFusedLayerOperators[] = {
    {"com.microsoft.BiasAdd", import_bias_add},
    {"com.microsoft.BiasGelu", import_bias_gelu},
    {"com.microsoft.BiasSplitGelu", import_bias_split_gelu},
    {"com.microsoft.CDist", import_distances},
    {"com.microsoft.EmbedLayerNormalization", import_embed_layer_norm},
    {"com.microsoft.FastGelu", import_fast_gelu},
    {"com.microsoft.FusedConv", import_fused_conv},
    {"com.microsoft.FusedGemm", import_fused_gemm},
    {"com.microsoft.FusedMatMul", import_fused_matmul},
    {"com.microsoft.SparseToDenseMatMul", import_fused_matmul},
    {"com.microsoft.Gelu", import_bias_gelu},
    {"com.microsoft.GemmFastGelu", import_gemm_fast_gelu},
    {"com.microsoft.GroupNorm", import_group_norm},
    {"com.microsoft.NhwcConv", import_nhwc_conv},
    {"com.microsoft.QuickGelu", import_quick_gelu},
    {"com.microsoft.SkipGroupNorm", import_group_norm},
    {"com.microsoft.SkipLayerNormalization", import_skip_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", import_skip_rms_norm},
    {"com.microsoft.TransposeMatMul", import_fused_matmul},
};

}  // namespace

std::span<const Operator> fused_layer_operators() { return kFusedLayerOperators; }

}  // namespace tenon::onnx
