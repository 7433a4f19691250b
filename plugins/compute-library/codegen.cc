// The codegen half: the patterns that the Arm Compute Library takes. It needs no Arm library, so
// its conditions spell out what the library's functions refuse or get wrong.
#include "quantized.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/library/layers.h"
#include "tenon/sdk/scheduler.h"
#include "tenon/sdk/winograd.h"

namespace tenon::compute_library {
namespace {

using sdk::any;
using sdk::CallRequest;
using sdk::is;
using sdk::Layout;
using sdk::Match;
using sdk::Objection;

bool is_depthwise(Value conv) { return sdk::is_depthwise(conv.graph(), conv.node()); }

Objection is_library_convolution(Value conv, const Match&) {
  const sdk::Window window = sdk::window_of(conv);
  const Ints ones{1, 1};
  const Shape zeros{0, 0};
  const Shape before = window.before.dims();
  const Shape after = window.after.dims();
  if (is_depthwise(conv)) {
    // It takes that padding from the border of another side, and so reads past its input.
    if (before[1] == 0 || provably_less(0, before[0] + after[0] + after[1])) return {};
    return "it has no depthwise convolution that is padded on the left alone";
  }
  if (conv.node().integer("groups") != 1)
    return "it has no grouped convolution but a depthwise one";
  if (window.sizes == ones && window.strides == ones && (before != zeros || after != zeros)) {
    return "it ignores the padding of a 1x1 convolution";
  }
  return std::nullopt;
}

CallRequest convolution_call(const Match& match, bool may_use_winograd) {
  if (is_depthwise(match["product"])) {
    CallRequest call = sdk::convolution_call(match, {2, 0, 1, 3}, Layout::RowMajor);
    call.function = "depthwise_convolution";
    return call;
  }
  CallRequest call = sdk::convolution_call(match, {3, 0, 1, 2}, Layout::RowMajor);
  const Tensor weights = match.tensor("weights");
  const bool is_3x3 = sdk::window_of(match["product"]).sizes == Ints{3, 3};
  if (may_use_winograd && is_3x3 && sdk::has_trained_filters(weights)) {
    call.set("may_use_winograd", {1});
  }
  return call;
}

// An elementwise operation is one on matrices, where an operand may also be a row or a number.
Shape as_matrix(Value value) {
  const Shape& shape = value.shape();
  if (shape.empty()) return {1, 1};
  return {element_count(std::span(shape).first(shape.size() - 1)), shape.back()};
}

Objection broadcasts_simply(Value result, const Match& match) {
  const Shape whole = as_matrix(result);
  const auto is_simple = [&](const Shape& operand) {
    return operand == whole || operand == Shape{1, whole[1]} || operand == Shape{1, 1};
  };
  if (is_simple(as_matrix(match["a"])) && is_simple(as_matrix(match["b"]))) return std::nullopt;
  return "it broadcasts only a number, or a row along the last axis";
}

sdk::Rule elementwise(Op op, const char* function) {
  return {is(op, {any("a"), any("b")}).where(sdk::is_float32).where(broadcasts_simply),
          [function](const Match& match) {
            return CallRequest{function,
                               {{"a", match["a"], as_matrix(match["a"])},
                                {"b", match["b"], as_matrix(match["b"])}},
                               as_matrix(match.root)};
          }};
}

std::vector<sdk::Rule> rules(const wire::BuildOptions& options) {
  const bool may_use_winograd = sdk::runs_pass(options, "winograd", 2);
  const sdk::LayerParts parts{.condition = sdk::is_float32};
  return {
      {sdk::clamped(sdk::convolution(parts, is_library_convolution)),
       [=](const Match& match) { return convolution_call(match, may_use_winograd); }},
      {sdk::clamped(sdk::dense(parts)),
       [](const Match& match) { return sdk::dense_call(match, {1, 0}); }},
      {quantized(sdk::convolution(quantized_parts(), is_library_convolution)),
       [](const Match& match) { return with_quantization(match, convolution_call(match, false)); }},
      {quantized(sdk::dense(quantized_parts())),
       [](const Match& match) { return with_quantization(match, sdk::dense_call(match, {1, 0})); }},
      {sdk::pooling(sdk::is_float32),
       [](const Match& match) { return sdk::pooling_call(match, Layout::RowMajor); }},
      elementwise(Op::Add, "add"),
      elementwise(Op::Max, "maximum"),
      {is(Op::Reshape, {any("x")}).where(sdk::is_float32),
       [](const Match& match) { return CallRequest{"reshape", {{"x", match["x"]}}}; }},
  };
}

wire::Claims claim(const wire::Target& target, Graph graph) {
  if (target.host.starts_with("aarch64-")) return sdk::claim_by_rules(std::move(graph), rules({}));
  return sdk::claim_each(graph, [&](const Node&) {
    return fmt::format("it runs on aarch64, and the host is {}; add --host aarch64-linux-gnu",
                       target.host);
  });
}

}  // namespace
}  // namespace tenon::compute_library

namespace wire = tenon::wire;

TENON_HOOK(compute_library_claim) {
  return wire::encode(tenon::compute_library::claim(wire::decode_target(arguments[0]),
                                                    wire::decode_graph(arguments[1])));
}

TENON_HOOK(compute_library_build) {
  const wire::BuildOptions options = wire::decode_build_options(arguments[2]);
  return wire::encode(tenon::sdk::build_by_rules(wire::decode_graph(arguments[1]),
                                                 tenon::compute_library::rules(options), options));
}

TENON_HOOK(compute_library_unshare_dequantize) {
  return wire::encode(tenon::compute_library::unshare_dequantize(wire::decode_graph(arguments[0])));
}
