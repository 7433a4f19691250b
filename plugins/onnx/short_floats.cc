#include "short_floats.h"

#include <algorithm>
#include <array>

namespace tenon::onnx {
namespace {

constexpr auto kTakeShortFloats = std::to_array<std::string_view>(
    {// These choose their results' types themselves.
     "Bernoulli", "BitCast", "Cast", "CastLike", "DequantizeLinear", "EyeLike", "MelWeightMatrix",
     "Multinomial", "OneHot", "QLinearMatMul", "QuantizeLinear", "RandomNormalLike",
     "RandomUniformLike", "Shape", "Size",
     // These only pick elements.
     "CenterCropPad", "Clip", "Compress", "Concat", "DepthToSpace", "Dropout", "Expand", "Flatten",
     "Gather", "GatherElements", "GatherND", "MaxPool", "Pad", "Relu", "Reshape", "Slice",
     "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where",
     // Passes and targets look for these, which are one operation of the IR, or a product and a
     // bias.
     "Add", "Conv", "ConvTranspose", "Div", "Equal", "Erf", "Gemm", "Greater", "GreaterOrEqual",
     "GroupedMatMul", "IsNaN", "Less", "LessOrEqual", "MatMul", "Mul", "Neg", "Softmax", "Sub",
     "Tanh"});

// As opposed to a whole layer, whose result belongs in memory in 16 bits.
bool is_part_of_formulas(std::string_view type) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"Abs", "AveragePool", "CumSum", "Einsum", "Exp", "GlobalAveragePool", "Log", "Max", "Mean",
       "Min", "Pow", "Reciprocal", "Sqrt", "Sum"});
  return type.starts_with("Reduce") || std::ranges::count(kParts, type) != 0;
}

// An operator of another domain has types of its own, but for these.
bool has_own_types(std::string_view type) {
  constexpr auto kFusedLayers = std::to_array<std::string_view>(
      {"Attention", "BiasAdd", "BiasGelu", "BiasSplitGelu", "EmbedLayerNormalization", "FastGelu",
       "GroupNorm", "GroupQueryAttention", "MultiHeadAttention", "QuickGelu", "RotaryEmbedding",
       "SkipGroupNorm", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"});
  constexpr std::string_view kDomain = "com.microsoft.";
  if (type.starts_with(kDomain))
    return std::ranges::count(kFusedLayers, type.substr(kDomain.size())) == 0;
  return type.find('.') != std::string_view::npos ||
         std::ranges::count(kTakeShortFloats, type) != 0;
}

// The input whose type an output has, where that is not the first float.
std::optional<size_t> deciding_input(std::string_view type, size_t output,
                                     const std::vector<std::optional<Value>>& given) {
  if (type == "RMSNormalization" || type == "SimplifiedLayerNormalization") return 1;
  if (type == "LinearAttention" && output > 0 && given.size() > 3 && given[3]) return 3;
  if (type == "BatchNormalization" && output > 0) return 3;
  if (type == "Attention" && output == 2) return 2;
  return std::nullopt;
}

}  // namespace

Results import_rounding_once(std::string_view type, ImportFunction import, Call& call,
                             std::set<NodeId>& seams) {
  const std::vector<std::optional<Value>> given = call.given_inputs();
  const auto is_short = [](const auto& input) { return input && is_short_float(input->dtype()); };
  if (std::ranges::none_of(given, is_short) || has_own_types(type)) return import(call);
  const auto convert = [&](Value value, DType dtype) {
    const Value converted = cast(value, dtype);
    if (is_part_of_formulas(type)) seams.insert(converted.id());
    return converted;
  };
  std::vector<std::optional<Value>> wide = given;
  for (std::optional<Value>& input : wide) {
    if (is_short(input)) input = convert(*input, DType::F32);
  }
  call.replace_inputs(std::move(wide));
  Results results = import(call);

  const auto holds_floats = [](const auto& input) { return input && is_float(input->dtype()); };
  const size_t first_float = std::ranges::find_if(given, holds_floats) - given.begin();
  // The statistics of a layer norm have a type of their own.
  const size_t count = type == "LayerNormalization" ? 1 : results.values.size();
  for (size_t i = 0; i < count; ++i) {
    Value& result = results.values[i];
    const std::optional<Value>& like =
        given.at(deciding_input(type, i, given).value_or(first_float));
    if (result.dtype() == DType::F32 && is_short(like)) result = convert(result, like->dtype());
  }
  return results;
}

}  // namespace tenon::onnx
