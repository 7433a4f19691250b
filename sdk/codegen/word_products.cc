#include "tenon/sdk/word_products.h"

#include <cstring>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/value_sets.h"

namespace tenon::sdk {
namespace {

// On the cast that gives a product's left operand, since rewrites make new product nodes.
constexpr const char* kWordsAttribute = "words";

// [..., depth, columns] of 8 or 16 bits, as the words [... * depth / per_word, columns].
Tensor pack_words(const Tensor& weights, int64_t columns, DType dtype) {
  const int64_t width = size_of(weights.dtype());
  const int64_t per_word = size_of(dtype) / width;
  const int64_t rows = weights.size() / columns;
  return Tensor::make(dtype, {rows / per_word, columns}, [&](void* memory) {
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

// An F32 as a 16-bit float. The rounding goes before any padding, where it joins the producer's
// kernel.
Value narrowed(Value x, DType dtype) {
  if (x.op() == Op::Cast && x.operand(0).dtype() == dtype) return x.operand(0);
  if (x.op() != Op::Reshape && x.op() != Op::Pad) return folded_whole(cast(x, dtype));
  std::vector<Value> operands;
  for (size_t i = 0; i < x.node().operands.size(); ++i)
    operands.push_back(narrowed(x.operand(i), dtype));
  return folded(clone(x.graph(), x.node(), operands));
}

bool is_float_constant(Value x) {
  while (x.op() == Op::Reshape || x.op() == Op::Transpose || x.op() == Op::Cast) x = x.operand(0);
  return x.op() == Op::Constant && is_float(x.dtype());
}

}  // namespace

Value with_short_operands(Value product, Words words) {
  if ((product.op() != Op::MatMul && product.op() != Op::Conv) || product.dtype() != DType::F32 ||
      !is_float_constant(product.operand(1)) || element_count(product.operand(1).shape()) == 0) {
    return product;
  }
  const DType dtype = words == Words::BFloats ? DType::BF16 : DType::F16;
  const int64_t groups = product.op() == Op::Conv ? product.node().integer("groups") : 1;
  Value x = narrowed(product.operand(0), dtype);
  x = pad_to_words(x, x.rank() - 1, groups, words);
  Value weights = folded_whole(narrowed(product.operand(1), dtype));
  weights = pad_to_words(weights, weights.rank() - 2, 1, words);
  return clone(x.graph(), product.node(), {as_words(x, words), cast(weights, DType::F32)});
}

Words words_of(const Graph& graph, const Node& product) {
  const Node* left = &graph[product.operands[0]];
  while (left->op == Op::Reshape) left = &graph[left->operands[0]];
  if (!left->attributes.contains(kWordsAttribute)) return Words::None;
  return static_cast<Words>(left->integer(kWordsAttribute));
}

int64_t elements_per_word(Words words) {
  if (words == Words::Bytes || words == Words::SignedBytes) return 4;
  return words == Words::None || words == Words::Bits ? 1 : 2;
}

DType word_dtype(Words words) {
  return words == Words::BFloats || words == Words::Halves ? DType::F32 : DType::I32;
}

Value as_words(Value x, Words words) {
  return operation(Op::Cast, {x}, {{kWordsAttribute, {static_cast<int64_t>(words)}}},
                   {.dtype = word_dtype(words)});
}

Value pad_to_words(Value x, int64_t axis, int64_t groups, Words words) {
  const Dim length = floor_div(x.shape()[axis], groups);
  const Dim missing = mod(-length, elements_per_word(words));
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

loop::Value multiply_add(loop::Builder& builder, Words words, loop::Value a, loop::Value b,
                         loop::Value sum) {
  const auto call = [&](const char* name) {
    return builder.intrinsic(name, {word_dtype(words)}, {a, b, sum})[0];
  };
  switch (words) {
    case Words::Pairs: return call(kDotPairs);
    case Words::Bytes: return call(kDotBytes);
    case Words::SignedBytes: return call(kDotSignedBytes);
    case Words::Bits: return call(kDotBits);
    case Words::BFloats: return call(kDotBFloats);
    case Words::Halves: return call(kMultiplyHalves);
    case Words::None: break;
  }
  return builder.compute(Op::MulAdd, {a, b, sum});
}

Shape Factors::in_units(Shape shape) const {
  shape.back() = floor_div(shape.back(), elements_per_word(words_));
  return shape;
}

loop::Value Factors::stored_left(const Index& index, loop::Predicate predicate) const {
  const Shape shape = in_units(writer_.operand_type(0).shape);
  const Dim position = flatten_index(index, shape);
  if (!is_packed()) return writer_.read_stored_operand(0, position, predicate);
  const Storage words{writer_.operand_storage(0).buffer, word_dtype(words_), element_count(shape)};
  return writer_.builder().load(writer_.input(words), position, predicate);
}

loop::Value Factors::right(Index index, loop::Predicate predicate) const {
  if (words_ != Words::Pairs) return writer_.read_operand(1, index, predicate);
  loop::Builder& b = writer_.builder();
  Dim& k = second_last(index);
  k = k * 2;
  const loop::Value low = writer_.read_operand(1, index, predicate);
  k = k + 1;
  const loop::Value high = writer_.read_operand(1, index, predicate);
  const auto with = [&](Op op, loop::Value x, int64_t y) {
    return b.compute(op, {x, b.literal(DType::I32, y)});
  };
  return b.compute(Op::Or, {with(Op::And, low, 0xffff), with(Op::ShiftLeft, high, 16)});
}

std::optional<Tensor> Factors::weights() const {
  const Graph& graph = writer_.graph();
  NodeId right = writer_.subject().operands[1];
  while (graph[right].op == Op::Reshape) right = graph[right].operands[0];
  if (graph[right].op == Op::Cast && widens(graph, graph[right])) right = graph[right].operands[0];
  if (!is_constant_view(graph, right)) return std::nullopt;
  Tensor known = value_of_constant_view(graph, right);
  if (!is_packed()) return known;
  return pack_words(known, writer_.operand_type(1).shape.back().constant(), word_dtype(words_));
}

}  // namespace tenon::sdk
