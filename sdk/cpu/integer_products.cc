#include "tenon/sdk/cpu/integer_products.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/fusion.h"

namespace tenon::cpu {
namespace {

// On the cast that widens a product's left operand.
constexpr const char* kPerWord = "per_word";
constexpr int64_t kSignBit = 0x80;

// The node as a constant, if its operands are.
Value folded(Value value) {
  if (value.node().operands.empty()) return value;
  std::vector<Tensor> operands;
  for (size_t i = 0; i < value.node().operands.size(); ++i) {
    if (value.operand(i).op() != Op::Constant) return value;
    operands.push_back(value.operand(i).node().tensor);
  }
  return value.graph().add_constant(evaluate_node(value.graph(), value.node(), operands));
}

// An I8 as the U8 that is 128 greater, and the reverse. Both keep differences and order.
Value to_unsigned(Value x) {
  if (x.dtype() == DType::U8) return x;
  const Value bits = folded(operation(Op::Bitcast, {x}, {}, {.dtype = DType::U8}));
  return folded(operation(Op::Xor, {bits, scalar_like(bits, kSignBit)}));
}

Value to_signed(Value x) {
  const Value bits = operation(Op::Xor, {x, scalar_like(x, kSignBit)});
  return operation(Op::Bitcast, {bits}, {}, {.dtype = DType::I8});
}

// The byte multiplication takes unsigned activations, so they are quantised as such at once. Where
// only Dequantize reads them, the signed form is never computed.
Graph with_unsigned_activations(const Graph& graph) {
  std::map<NodeId, Value> twins;
  return rewrite(graph, [&](Value value, NodeId) {
    Node node = value.node();
    const bool is_quantize = node.op == Op::Quantize && value.dtype() == DType::I8;
    const bool follows = sdk::is_view(node.op) || node.op == Op::MaxPool;
    if (follows || node.op == Op::Dequantize) {
      const auto twin = twins.find(node.operands[0]);
      if (twin == twins.end()) return value;
      node.operands[0] = twin->second.id();
    } else if (!is_quantize) {
      return value;
    }
    if (!follows) node.operands[2] = to_unsigned(value.operand(2)).id();
    const Value twin = value.graph().add(std::move(node));
    if (value.op() == Op::Dequantize) return twin;
    const Value result = to_signed(twin);
    twins[result.id()] = twin;
    return result;
  });
}

bool is_dequantized_bytes(Value x) {
  return x.op() == Op::Dequantize && size_of(x.operand(0).dtype()) == 1 &&
         x.operand(0).shape() == x.shape();
}

// Less its zero point, but not scaled.
Value centred(Value dequantized) {
  const Value one = dequantized.graph().add_constant(Tensor::scalar(DType::I32, 1.0));
  return folded(operation(Op::Dequantize, {dequantized.operand(0), one, dequantized.operand(2)}));
}

// Rounds `axis` up to whole words, in each of its `groups`.
Value pad_to_words(Value x, int64_t axis, int64_t groups, int64_t per_word) {
  const Dim length = floor_div(x.shape()[axis], groups);
  const Dim missing = mod(-length, per_word);
  if (missing == 0) return x;
  Shape shape = x.shape();
  Shape split = shape;
  split[axis] = length;
  split.insert(split.begin() + axis, groups);
  Shape high(split.size());
  high[axis + 1] = missing;
  shape[axis] = (length + missing) * groups;
  const Value padded =
      pad(folded(reshape(x, split)), scalar_like(x, 0.0), Shape(high.size()), high);
  return folded(reshape(folded(padded), shape));
}

class IntegerProduct {
 public:
  IntegerProduct(Value product, const Machine& machine)
      : product_(product),
        left_(product.operand(0)),
        right_(product.operand(1)),
        is_conv_(product.op() == Op::Conv),
        machine_(machine) {}

  bool applies() const {
    if (!is_dequantized_bytes(left_) || !is_dequantized_bytes(right_) ||
        sdk::is_depthwise(product_.graph(), product_.node())) {
      return false;
    }
    // A sum of int32 wraps alike in any form. One that stands for floats must not wrap at all.
    constexpr int64_t kMostTerms = std::numeric_limits<int32_t>::max() / (255 * 255);
    const int64_t depth = element_count(permute(right_.shape(), depth_axes())).bounds().max;
    const Shape scales = broadcast_shapes(right_.operand(1).shape(), Shape(right_.rank(), 1));
    return depth > 0 && (product_.dtype() == DType::I32 || depth <= kMostTerms) &&
           is_one_for_each_sum(left_.operand(1)) &&
           element_count(permute(scales, depth_axes())) == 1;
  }

  Value lower() const {
    const Value weights = centred(right_);
    const Value sums = takes_bytes(weights) ? multiply_bytes(weights) : multiply_pairs(weights);
    const Value scale = folded(left_.operand(1) * right_.operand(1));
    return cast(sums, product_.dtype()) * scale;
  }

 private:
  // Of the right operand.
  Ints depth_axes() const {
    return is_conv_ ? identity_permutation(right_.rank() - 1) : Ints{right_.rank() - 2};
  }

  // For a scale or a zero point of the left operand.
  bool is_one_for_each_sum(Value parameter) const {
    if (parameter.rank() == 0) return true;
    return is_conv_ ? element_count(parameter.shape()) == 1 : parameter.shape().back() == 1;
  }

  // Without VNNI, the sum of two products saturates to 16 bits. It cannot if the positive weights
  // of each pair add up to 128 at most, and the negative ones likewise.
  bool takes_bytes(Value weights) const {
    if (!machine_.multiplies_bytes() || weights.op() != Op::Constant ||
        !is_one_for_each_sum(left_.operand(2))) {
      return false;
    }
    const Tensor& tensor = weights.node().tensor;
    const std::span<const int32_t> elements = tensor.elements<int32_t>();
    if (!std::ranges::all_of(elements, std::in_range<int8_t, int32_t>)) return false;
    if (machine_.has_vnni()) return true;
    const int64_t columns = tensor.shape().back();
    const int64_t run = second_last(tensor.shape());
    for (int64_t row = 0; row * columns < tensor.size(); ++row) {
      if (row % run % 2 == 0) continue;
      for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
        // Weights of opposite signs are within the limit each, and so is their sum.
        if (std::abs(elements[i] + elements[i - columns]) > 128) return false;
      }
    }
    return true;
  }

  // The sum of (x - zero) * w is that of x * w, less zero times that of w.
  Value multiply_bytes(Value weights) const {
    const Value zero = to_unsigned(left_.operand(2));
    const Value sums =
        multiply(to_unsigned(left_.operand(0)), zero, folded(cast(weights, DType::I8)), 4);
    const Value totals = folded(reduce(Op::ReduceSum, weights, depth_axes()));
    return sums - folded(folded(cast(zero, DType::I32)) * totals);
  }

  Value multiply_pairs(Value weights) const {
    const Value x = cast(centred(left_), DType::I16);
    return multiply(x, scalar_like(x, 0.0), folded(cast(weights, DType::I16)), 2);
  }

  // `border` stands for the zeros around an image.
  Value multiply(Value x, Value border, Value weights, int64_t per_word) const {
    Node node = product_.node();
    x = pad_to_words(x, x.rank() - 1, is_conv_ ? node.integer("groups") : 1, per_word);
    if (is_conv_) {
      const auto take_padding = [&](const char* side) {
        Shape padding(x.rank());
        std::ranges::copy(node.dims(side), padding.begin() + 1);
        node.attributes[side] = Shape(x.rank() - 2);
        return padding;
      };
      x = pad(x, reshape(border, {}), take_padding("low"), take_padding("high"));
    }
    const Value left = operation(Op::Cast, {x}, {{kPerWord, {per_word}}}, {.dtype = DType::I32});
    const Value right = cast(pad_to_words(weights, weights.rank() - 2, 1, per_word), DType::I32);
    return clone(x.graph(), node, {left, right});
  }

  Value product_;
  Value left_;
  Value right_;
  bool is_conv_;
  const Machine& machine_;
};

}  // namespace

Graph lower_integer_products(const Graph& graph, const Machine& machine) {
  const Graph lowered = rewrite(with_unsigned_activations(graph), [&](Value value, NodeId) {
    if (value.op() != Op::MatMul && value.op() != Op::Conv) return value;
    const IntegerProduct product(value, machine);
    return product.applies() ? product.lower() : value;
  });
  // Biases and depthwise filters are small, and are read too often to dequantise each time.
  constexpr int64_t kMostFolded = int64_t{1} << 16;
  return rewrite(lowered, [](Value value, NodeId) {
    const bool is_small = provably_at_most(element_count(value.shape()), kMostFolded);
    return value.op() == Op::Dequantize && is_small ? folded(value) : value;
  });
}

int64_t integers_per_word(const Graph& graph, const Node& product) {
  const Node* left = &graph[product.operands[0]];
  while (left->op == Op::Reshape) left = &graph[left->operands[0]];
  return left->attributes.contains(kPerWord) ? left->integer(kPerWord) : 1;
}

Tensor pack_words(const Tensor& weights, int64_t columns) {
  const int64_t width = size_of(weights.dtype());
  const int64_t per_word = size_of(DType::I32) / width;
  const int64_t rows = weights.size() / columns;
  return Tensor::make(DType::I32, {rows / per_word, columns}, [&](void* memory) {
    const std::byte* from = weights.bytes().data();
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t first = (row / per_word * columns * per_word) + (row % per_word);
      std::byte* to = static_cast<std::byte*>(memory) + (first * width);
      for (int64_t column = 0; column < columns; ++column, from += width, to += width * per_word) {
        std::memcpy(to, from, width);
      }
    }
  });
}

}  // namespace tenon::cpu
