#include "quantized.h"

#include <cmath>

#include "tenon/ir/rewrite.h"

namespace tenon::compute_library {
namespace {

// More products of two differences of bytes could overflow an int32.
constexpr int64_t kMostTerms = std::numeric_limits<int32_t>::max() / (255 * 255);
// The library shifts an int32 right to rescale it.
constexpr double kLeastRescaling = 0x1p-30;
constexpr const char* kOnlyBytes = "it takes only 8-bit integers with a positive float32 scale";

bool holds_bytes(Value value) { return value.dtype() == DType::U8 || value.dtype() == DType::I8; }

std::vector<sdk::Pattern> parameters_of(const std::string& tensor) {
  return {sdk::number(tensor + " scale"), sdk::number(tensor + " zero point")};
}

double product_scale(const sdk::Match& match) {
  return match.number("x scale") * match.number("weights scale");
}

sdk::Objection multiplies_bytes(Value product, const sdk::Match& match) {
  if (sdk::Objection objection = sdk::has_bounded_sizes(product, match)) return objection;
  const auto is_plain = [&](const char* name, size_t operand) {
    return holds_bytes(match[name]) && match[name].shape() == product.operand(operand).shape() &&
           match.number(std::string(name) + " scale") > 0;
  };
  if (product.dtype() != DType::F32 || !is_plain("x", 0) || !is_plain("weights", 1)) {
    return kOnlyBytes;
  }
  const Shape& weights = match["weights"].shape();
  if (element_count(weights).constant() / weights.back().constant() > kMostTerms) {
    return fmt::format("it sums at most {} products of integers", kMostTerms);
  }
  return std::nullopt;
}

// The library adds the bias to the sum of the integers' products.
sdk::Objection has_the_sums_scale(Value bias, const sdk::Match& match) {
  const double error = (match.number("bias scale") / product_scale(match)) - 1;
  if (bias.operand(0).dtype() == DType::I32 && match.number("bias zero point") == 0 &&
      std::abs(error) <= std::numeric_limits<float>::epsilon()) {
    return std::nullopt;
  }
  return "it takes only an int32 bias, at the input's scale times that of the weights";
}

sdk::Objection can_rescale(Value result, const sdk::Match& match) {
  if (!holds_bytes(result) || result.shape() != match["product"].shape()) {
    return kOnlyBytes;
  }
  const double rescaling = product_scale(match) / match.number("result scale");
  if (rescaling >= kLeastRescaling && rescaling < 1) return std::nullopt;
  return "it rescales a sum only by a factor between 2^-30 and 1";
}

}  // namespace

sdk::LayerParts quantized_parts() {
  const auto dequantized = [](const sdk::Pattern& integers, const std::string& name) {
    return integers.then(Op::Dequantize, parameters_of(name));
  };
  return {dequantized(sdk::any("x"), "x"), dequantized(sdk::constant("weights"), "weights"),
          dequantized(sdk::constant("bias"), "bias").where(has_the_sums_scale), multiplies_bytes};
}

sdk::Pattern quantized(const sdk::Pattern& layer) {
  return sdk::clamped(layer).then(Op::Quantize, parameters_of("result")).where(can_rescale);
}

sdk::CallRequest with_quantization(const sdk::Match& match, sdk::CallRequest call) {
  for (const std::string tensor : {"x", "weights", "result"}) {
    for (const std::string& name : {tensor + " scale", tensor + " zero point"}) {
      call.attributes[name] = {match.number(name)};
    }
  }
  const DType dtype = match.root.dtype();
  for (const char* bound : {"low", "high"}) {
    if (!match.has(bound)) continue;
    const float steps = std::nearbyint(static_cast<float>(match.number(bound)) /
                                       static_cast<float>(match.number("result scale")));
    call.set(bound, {std::get<int64_t>(convert(steps + match.number("result zero point"), dtype))});
  }
  return call;
}

Graph unshare_dequantize(const Graph& graph) {
  return rewrite(graph, [](Value value, NodeId) {
    if (value.op() != Op::Conv && value.op() != Op::MatMul && value.op() != Op::Add) return value;
    Node user = value.node();
    for (NodeId& operand : user.operands) {
      if (value.graph()[operand].op != Op::Dequantize) continue;
      operand = value.graph().add(value.graph()[operand]).id();
    }
    return value.graph().add(std::move(user));
  });
}

}  // namespace tenon::compute_library
