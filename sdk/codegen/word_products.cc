#include "tenon/sdk/word_products.h"

#include <cstring>

#include "tenon/ir/ops.h"
#include "tenon/sdk/indices.h"

namespace tenon::sdk {
namespace {

// On the cast that gives a product's left operand, since rewrites make new product nodes.
constexpr const char* kWordsAttribute = "words";

// [..., depth, columns] of I8 or I16, as the I32 [... * depth / per_word, columns].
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

}  // namespace

Words words_of(const Graph& graph, const Node& product) {
  const Node* left = &graph[product.operands[0]];
  while (left->op == Op::Reshape) left = &graph[left->operands[0]];
  if (!left->attributes.contains(kWordsAttribute)) return Words::None;
  return static_cast<Words>(left->integer(kWordsAttribute));
}

int64_t elements_per_word(Words words) {
  if (words == Words::Bytes || words == Words::SignedBytes) return 4;
  return words == Words::Pairs ? 2 : 1;
}

Value as_words(Value x, Words words) {
  return operation(Op::Cast, {x}, {{kWordsAttribute, {static_cast<int64_t>(words)}}},
                   {.dtype = DType::I32});
}

loop::Value multiply_add(loop::Builder& builder, Words words, loop::Value a, loop::Value b,
                         loop::Value sum) {
  const auto call = [&](const char* name) {
    return builder.intrinsic(name, {DType::I32}, {a, b, sum})[0];
  };
  switch (words) {
    case Words::Pairs: return call(kDotPairs);
    case Words::Bytes: return call(kDotBytes);
    case Words::SignedBytes: return call(kDotSignedBytes);
    case Words::Bits: return call(kDotBits);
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
  const Storage words{writer_.operand_storage(0).buffer, DType::I32, element_count(shape)};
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
  const Tensor known = value_of_constant_view(graph, right);
  return is_packed() ? pack_words(known, writer_.operand_type(1).shape.back().constant()) : known;
}

}  // namespace tenon::sdk
