// Products and pools of dequantised 8-bit tensors, as sums of the integers.
#include <algorithm>
#include <limits>
#include <utility>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/bit_products.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/value_sets.h"
#include "tenon/sdk/word_products.h"

namespace tenon::sdk {
namespace {

constexpr int64_t kSignBit = 0x80;

// An I8 as the U8 that is 128 greater, or the reverse. Both keep differences and order.
Value as_bytes(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const auto flipped = [](Value bytes) {
    return folded(operation(Op::Xor, {bytes, scalar_like(bytes, kSignBit)}));
  };
  const auto bits_of = [&](Value bytes) {
    return folded(operation(Op::Bitcast, {bytes}, {}, {.dtype = dtype}));
  };
  return dtype == DType::U8 ? flipped(bits_of(x)) : bits_of(flipped(x));
}

DType activation_dtype(const WordUnit& unit) {
  return unit.bytes == Words::SignedBytes ? DType::I8 : DType::U8;
}

// Activations are quantised at once to the bytes that the multiplication takes. Where only
// Dequantize reads them, the other form is never computed.
Graph with_activations_as(const Graph& graph, DType dtype) {
  std::map<NodeId, Value> twins;
  return rewrite(graph, [&](Value value, NodeId) {
    Node node = value.node();
    const bool is_quantize =
        node.op == Op::Quantize && size_of(value.dtype()) == 1 && value.dtype() != dtype;
    const bool follows = is_view(node.op) || node.op == Op::MaxPool;
    if (follows || node.op == Op::Dequantize) {
      const auto twin = twins.find(node.operands[0]);
      if (twin == twins.end()) return value;
      node.operands[0] = twin->second.id();
    } else if (!is_quantize) {
      return value;
    }
    if (!follows) node.operands[2] = as_bytes(value.operand(2), dtype).id();
    const Value twin = value.graph().add(std::move(node));
    if (value.op() == Op::Dequantize) return twin;
    const Value result = as_bytes(twin, value.dtype());
    twins[result.id()] = twin;
    return result;
  });
}

bool is_dequantized_bytes(Value x) {
  return x.op() == Op::Dequantize && size_of(x.operand(0).dtype()) == 1 &&
         x.operand(0).shape() == x.shape();
}

bool fits_bytes(Value x) {
  return x.op() == Op::Constant &&
         std::ranges::all_of(x.node().tensor.elements<int32_t>(), std::in_range<int8_t, int32_t>);
}

// I32s that are known to be bytes are dequantised ones too.
Value as_dequantized(Value x) {
  if (x.dtype() != DType::I32) return x;
  const bool is_widened = x.op() == Op::Cast && size_of(x.operand(0).dtype()) == 1 &&
                          x.operand(0).dtype() != DType::Bool;
  if (!is_widened && !fits_bytes(x)) return x;
  const Value bytes = is_widened ? x.operand(0) : folded(cast(x, DType::I8));
  return operation(Op::Dequantize, {bytes, scalar_like(x, 1.0), scalar_like(bytes, 0.0)});
}

// Less its zero point, but not scaled.
Value centred(Value dequantized) {
  const Value one = dequantized.graph().add_constant(Tensor::scalar(DType::I32, 1.0));
  return folded(operation(Op::Dequantize, {dequantized.operand(0), one, dequantized.operand(2)}));
}

bool is_same_along(Value parameter, int64_t rank, const Ints& axes) {
  return element_count(permute(broadcast_shapes(parameter.shape(), Shape(rank, 1)), axes)) == 1;
}

// A sum of int32 wraps alike in any form. One that stands for floats must not wrap at all.
bool sums_fit(Value result, int64_t terms) {
  return terms > 0 && (result.dtype() == DType::I32 ||
                       terms <= std::numeric_limits<int32_t>::max() / (255 * 255));
}

class IntegerProduct {
 public:
  IntegerProduct(Value product, const WordUnit& unit)
      : product_(product),
        left_(as_dequantized(product.operand(0))),
        right_(as_dequantized(product.operand(1))),
        is_conv_(product.op() == Op::Conv),
        is_depthwise_(is_depthwise(product.graph(), product.node())),
        unit_(unit) {}

  Value lower() const {
    if (!is_dequantized_bytes(right_) ||
        !is_same_along(right_.operand(1), right_.rank(), depth_axes())) {
      return product_;
    }
    const int64_t depth = element_count(permute(right_.shape(), depth_axes())).bounds().max;
    if (!is_dequantized_bytes(left_)) return on_floats();
    if (!sums_fit(product_, depth) || !is_one_for_each_sum(left_.operand(1))) return product_;
    const Value weights = centred(right_);
    Value sums;
    if (is_depthwise_) {
      sums = clone(left_.graph(), product_.node(), {centred(left_), weights});
    } else if (takes_bytes(weights)) {
      sums = multiply_bytes(weights);
    } else if (unit_.has_pairs) {
      sums = multiply_pairs(weights);
    } else {
      return product_;
    }
    return cast(sums, product_.dtype()) * folded(left_.operand(1) * right_.operand(1));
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

  // Floats times constant bytes. The template widens those as it reads them, and the scale follows.
  Value on_floats() const {
    if (is_depthwise_ || product_.dtype() != DType::F32 || right_.operand(0).op() != Op::Constant)
      return product_;
    const Value weights = centred(right_);
    if (!fits_bytes(weights)) return product_;
    const Value bytes = folded(cast(weights, DType::I8));
    return clone(left_.graph(), product_.node(), {left_, cast(bytes, DType::F32)}) *
           right_.operand(1);
  }

  // Where the sum of two products saturates to 16 bits, it cannot if the positive weights of each
  // pair add up to 128 at most, and the negative ones likewise.
  bool takes_bytes(Value weights) const {
    if (unit_.bytes == Words::None || !fits_bytes(weights) ||
        !is_one_for_each_sum(left_.operand(2))) {
      return false;
    }
    if (!unit_.bytes_saturate) return true;
    const Tensor& tensor = weights.node().tensor;
    const std::span<const int32_t> elements = tensor.elements<int32_t>();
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
    const Value zero = as_bytes(left_.operand(2), activation_dtype(unit_));
    const Value sums = multiply(as_bytes(left_.operand(0), zero.dtype()), zero,
                                folded(cast(weights, DType::I8)), unit_.bytes);
    const Value totals = folded(reduce(Op::ReduceSum, weights, depth_axes()));
    return sums - folded(folded(cast(zero, DType::I32)) * totals);
  }

  Value multiply_pairs(Value weights) const {
    const Value x = cast(centred(left_), DType::I16);
    return multiply(x, scalar_like(x, 0.0), folded(cast(weights, DType::I16)), Words::Pairs);
  }

  // `border` stands for the zeros around an image.
  Value multiply(Value x, Value border, Value weights, Words words) const {
    Node node = product_.node();
    x = pad_to_words(x, x.rank() - 1, is_conv_ ? node.integer("groups") : 1, words);
    if (is_conv_) {
      const auto take_padding = [&](const char* side) {
        Shape padding(x.rank());
        std::ranges::copy(node.dims(side), padding.begin() + 1);
        node.attributes[side] = Shape(x.rank() - 2);
        return padding;
      };
      x = pad(x, reshape(border, {}), take_padding("low"), take_padding("high"));
    }
    const Value right = cast(pad_to_words(weights, weights.rank() - 2, 1, words), DType::I32);
    return clone(x.graph(), node, {as_words(x, words), right});
  }

  Value product_;
  Value left_;
  Value right_;
  bool is_conv_;
  bool is_depthwise_;
  const WordUnit& unit_;
};

// A pool or a sum of dequantised bytes that share a scale.
Value summed_as_integers(Value sum) {
  const Value x = sum.operand(0);
  if (!is_dequantized_bytes(x)) return sum;
  const bool is_pool = sum.op() == Op::SumPool;
  const Ints axes = is_pool ? identity_permutation(x.rank() - 1) : sum.node().ints("axes");
  const Shape terms = is_pool ? sum.node().dims("sizes") : permute(x.shape(), axes);
  if (!is_constant(terms) || !sums_fit(sum, element_count(terms).constant()) ||
      !is_same_along(x.operand(1), x.rank(), axes)) {
    return sum;
  }
  return cast(clone(x.graph(), sum.node(), {centred(x)}), sum.dtype()) * x.operand(1);
}

}  // namespace

Graph lower_integer_products(const Graph& graph, const WordUnit& unit) {
  const auto is_product = [](Value x) { return x.op() == Op::MatMul || x.op() == Op::Conv; };
  Graph lowered = rewrite(graph, [&](Value value, NodeId) {
    if (!unit.has_bits || !is_product(value)) return value;
    return as_bit_product(value, unit.bytes != Words::None).value_or(value);
  });
  lowered = rewrite(with_activations_as(lowered, activation_dtype(unit)), [&](Value value, NodeId) {
    if (value.op() == Op::SumPool || value.op() == Op::ReduceSum) return summed_as_integers(value);
    return is_product(value) ? IntegerProduct(value, unit).lower() : value;
  });
  // Biases and depthwise filters are small, and are read too often to dequantise each time.
  constexpr int64_t kMostFolded = int64_t{1} << 16;
  return rewrite(lowered, [](Value value, NodeId) {
    const bool is_small = provably_at_most(element_count(value.shape()), kMostFolded);
    return value.op() == Op::Dequantize && is_small ? folded(value) : value;
  });
}

}  // namespace tenon::sdk
