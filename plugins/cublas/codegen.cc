// The codegen half: the patterns that cuBLASLt takes.
//
// Each becomes a call of "matmul" on matrices or batches of them, where a batch of 1 is broadcast.
// An operand with the attribute `<name>_transposed` is stored with its last two axes swapped.
#include <numeric>

#include "tenon/ir/ops.h"
#include "tenon/sdk/library/layers.h"

namespace tenon::cublas {
namespace {

using sdk::any;
using sdk::CallRequest;
using sdk::Match;
using sdk::Objection;
using sdk::Pattern;

// For the library's split sums, and for the descriptors of Hopper's copies.
constexpr int64_t kWorkspaceBytes = int64_t{8} << 20;

Dim batch_of(Value matrices) {
  return element_count(std::span(matrices.shape()).first(matrices.rank() - 2));
}

Objection suits_the_library(Value product, const Match& match) {
  constexpr int64_t kLeastSide = 4;
  constexpr int64_t kMostBatch = 65535;
  if (product.dtype() != DType::F32 && !is_short_float(product.dtype())) {
    return fmt::format("it does not take {} here", info(product.dtype()).numpy_name);
  }
  for (const Value factor : {product.operand(0), product.operand(1)}) {
    if (factor.op() == Op::Dequantize) return "it does not take this operation in a quantised form";
    if (batch_of(factor) != 1 && batch_of(factor) != batch_of(product)) {
      return "it broadcasts an operand only over the whole batch";
    }
  }
  const bool has_one_matrix = batch_of(product.operand(1)) == 1;
  const Dim rows = second_last(product.shape()) * (has_one_matrix ? batch_of(product) : 1);
  if (rows.bounds().max < kLeastSide || product.shape().back().bounds().max < kLeastSide) {
    return "a product with under 4 rows or columns is faster where it can be fused";
  }
  if (batch_of(product.operand(1)).bounds().max > kMostBatch) {
    return fmt::format("it takes batches of at most {} matrices", kMostBatch);
  }
  return sdk::has_bounded_sizes(product, match);
}

Objection transposes_matrices(Value transposed, const Match&) {
  Ints order(transposed.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), second_last(order));
  if (transposed.node().ints("permutation") == order) return std::nullopt;
  return "it transposes only the last two axes of an operand";
}

Objection has_the_products_shape(Value residual, const Match& match) {
  if (residual.shape() == match["product"].shape()) return std::nullopt;
  return "it adds to a product only a bias, or a tensor of the same shape";
}

// The library's is also less exact than float32 needs.
Objection is_the_librarys_gelu(Value result, const Match& match) {
  const Value gelu = match["gelu"];
  if (gelu.node().integer("approximate") != 0 && is_short_float(result.dtype()) &&
      result.dtype() == match["product"].dtype() &&
      (gelu.dtype() == DType::F32 || gelu == result)) {
    return std::nullopt;
  }
  return "it has only the tanh form of GELU, for 16-bit floats";
}

// The library's ReLU need not keep a NaN, so it is left out.
Pattern with_epilogue(const Pattern& product) {
  const Pattern sum = product.maybe(Op::Add, {any("residual").where(has_the_products_shape)});
  const auto gelu = [](const Pattern& x) { return x.then(Op::Gelu).named("gelu"); };
  return (gelu(sum.then(Op::Cast)).then(Op::Cast) | gelu(sum)).where(is_the_librarys_gelu) | sum;
}

Pattern matmul() {
  const auto operand = [](const std::string& name) {
    return any(name).then(Op::Transpose).where(transposes_matrices).named(name + "_transposed") |
           any(name);
  };
  return sdk::is(Op::MatMul, {operand("x"), operand("weights")})
      .where(suits_the_library)
      .named("product");
}

CallRequest matmul_call(const Match& match) {
  const auto as_batch = [](Value matrices) {
    return Shape{batch_of(matrices), second_last(matrices.shape()), matrices.shape().back()};
  };
  Shape x = as_batch(match["x"]);
  Shape result = as_batch(match["product"]);
  const Shape weights = as_batch(match["weights"]);
  if (weights[0] == 1 && !match.has("x_transposed")) {
    x = {1, x[0] * x[1], x[2]};
    result = {1, x[1], result[2]};
  }
  CallRequest call{
      "matmul", {{"x", match["x"], x}, {"weights", match["weights"], weights}}, result};
  for (const char* name : {"x_transposed", "weights_transposed"}) {
    if (match.has(name)) call.set(name, {1});
  }
  return call;
}

// Tensor cores read both factors fastest along the depth.
CallRequest dense_call(const Match& match) {
  CallRequest call = sdk::dense_call(match, {1, 0});
  call.function = "matmul";
  call.set("weights_transposed", {1});
  return call;
}

std::vector<sdk::Rule> rules(const wire::Target& target) {
  const auto completed = [tf32 = target.get<bool>("tf32")](CallRequest (*start)(const Match&)) {
    return [=](const Match& match) {
      CallRequest call = start(match);
      if (match.has("residual")) {
        call.operands.push_back({"residual", match["residual"], call.result_shape});
      }
      if (match.has("gelu")) call.set("gelu", {1});
      if (tf32 && match.root.dtype() == DType::F32) call.set("tf32", {1});
      call.workspace_bytes = kWorkspaceBytes;
      return call;
    };
  };
  return {{with_epilogue(sdk::dense({.condition = suits_the_library})), completed(dense_call)},
          {with_epilogue(matmul()), completed(matmul_call)}};
}

}  // namespace
}  // namespace tenon::cublas

namespace wire = tenon::wire;

TENON_HOOK(cublas_claim) {
  return wire::encode(tenon::sdk::claim_by_rules(
      wire::decode_graph(arguments[1]), tenon::cublas::rules(wire::decode_target(arguments[0]))));
}

TENON_HOOK(cublas_build) {
  return wire::encode(tenon::sdk::build_by_rules(
      wire::decode_graph(arguments[1]), tenon::cublas::rules(wire::decode_target(arguments[0])),
      wire::decode_build_options(arguments[2])));
}
