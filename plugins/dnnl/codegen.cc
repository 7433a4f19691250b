// The codegen half: the patterns that oneDNN takes.
#include "tenon/sdk/library/layers.h"

namespace tenon::onednn {
namespace {

using sdk::any;
using sdk::CallRequest;
using sdk::is;
using sdk::Layout;
using sdk::Match;
using sdk::Objection;
using sdk::Pattern;

// oneDNN's own limit is 12, but its fast kernels stop here.
constexpr int64_t kMostMatMulAxes = 6;

Objection has_the_products_shape(Value residual, const Match& match) {
  if (residual.shape() == match["product"].shape()) return std::nullopt;
  return "it adds to a product only a bias, or a tensor of the same shape";
}

Objection is_one(Value one, const Match& match) {
  if (match.number("one") == 1 && one.rank() <= match["product"].rank()) return std::nullopt;
  return "it is in none of the library's patterns";
}

// x * sigmoid(x).
Pattern swish(const Pattern& x) {
  const Pattern one = sdk::number("one").where(is_one);
  const Pattern exponential = sdk::again("swished").then(Op::Neg).then(Op::Exp);
  return x.named("swished").then(Op::Mul, {is(Op::Div, {one, exponential.then(Op::Add, {one})})});
}

// A product, then perhaps a sum with another tensor, and then perhaps an activation.
Pattern with_post_ops(const Pattern& product) {
  const Pattern sum = product.maybe(Op::Add, {any("residual").where(has_the_products_shape)});
  return sum.then(Op::Gelu).named("gelu") | swish(sum) | sdk::clamped(sum);
}

CallRequest add_post_ops(const Match& match, CallRequest call) {
  if (match.has("residual")) {
    call.operands.push_back({"residual", match["residual"], call.result_shape, call.result_layout});
  }
  if (match.has("gelu")) call.set("gelu_approximate", match["gelu"].node().ints("approximate"));
  if (match.has("swished")) call.set("swish", {1});
  return call;
}

Pattern matmul() {
  const auto has_few_axes = [](Value product, const Match&) -> Objection {
    if (product.rank() <= kMostMatMulAxes) return std::nullopt;
    return fmt::format("it multiplies tensors of at most {} axes", kMostMatMulAxes);
  };
  return is(Op::MatMul, {any("x"), any("weights")})
      .where(sdk::is_float32)
      .where(has_few_axes)
      .named("product");
}

CallRequest matmul_call(const Match& match) {
  const Shape result = match["product"].shape();
  CallRequest call{.function = "matmul", .result_shape = result};
  for (const char* name : {"x", "weights"}) {
    Shape shape = match[name].shape();
    shape.insert(shape.begin(), result.size() - shape.size(), 1);
    call.operands.push_back({name, match[name], shape});
  }
  sdk::add_bias_and_bounds(match, call);
  return call;
}

std::vector<sdk::Rule> rules() {
  const sdk::LayerParts parts{.condition = sdk::is_float32};
  return {
      {with_post_ops(sdk::convolution(parts)),
       [](const Match& match) {
         return add_post_ops(match, sdk::convolution_call(match, {0, 1, 2, 3}, Layout::Any));
       }},
      {with_post_ops(sdk::dense(parts)),
       [](const Match& match) { return add_post_ops(match, sdk::dense_call(match, {0, 1})); }},
      {with_post_ops(matmul()),
       [](const Match& match) { return add_post_ops(match, matmul_call(match)); }},
      {sdk::pooling(sdk::is_float32),
       [](const Match& match) { return sdk::pooling_call(match, Layout::Any); }},
  };
}

}  // namespace
}  // namespace tenon::onednn

namespace wire = tenon::wire;

TENON_HOOK(tenon_dnnl_claim) {
  return wire::encode(
      tenon::sdk::claim_by_rules(wire::decode_graph(arguments[1]), tenon::onednn::rules()));
}

TENON_HOOK(tenon_dnnl_build) {
  return wire::encode(tenon::sdk::build_by_rules(wire::decode_graph(arguments[1]),
                                                 tenon::onednn::rules(),
                                                 wire::decode_build_options(arguments[2])));
}
