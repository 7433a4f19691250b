#include "tenon/sdk/attention_problem.h"

#include "tenon/ir/composite.h"
#include "tenon/sdk/indices.h"

namespace tenon::sdk {

bool AttentionProblem::describes(const Graph& graph, const Node& node) {
  constexpr int64_t kLargestHead = 1024;
  const auto fits = [](const Dim& size) {
    return size.is_constant() && size.constant() > 0 && size.constant() <= kLargestHead;
  };
  if (node.op != Op::Attention && as_composite(node, kCausalAttention) == nullptr) return false;
  const Shape& keys = graph[node.operands[Keys]].type.shape;
  if (node.composite && !(fits(node.type.shape[1]) && fits(keys[1]))) return false;
  return node.type.dtype == DType::F32 && fits(keys.back()) && fits(node.type.shape.back()) &&
         second_last(keys) != 0;
}

AttentionProblem::AttentionProblem(const Graph& graph, const Node& node)
    : is_causal(node.composite != nullptr),
      batch(leading(node.type.shape, 2)),
      tokens(second_last(node.type.shape)),
      keys(second_last(graph[node.operands[Keys]].type.shape)),
      key_size(graph[node.operands[Keys]].type.shape.back().constant()),
      value_size(node.type.shape.back().constant()) {
  if (!is_causal) return;
  const Dim& groups = graph[node.operands[Keys]].type.shape[1];
  sharing = floor_div(std::exchange(batch[1], groups), groups).constant();
  window_ = std::min(node.composite->integer("window"), kMaxOpenSize);
}

int64_t AttentionProblem::sharing_up_to(int64_t limit) const {
  while (sharing % limit != 0) --limit;
  return limit;
}

Dim AttentionProblem::has_few_tokens() const { return min(max(kFewTokens + 1 - tokens, 0), 1); }

AttentionProblem::Range AttentionProblem::reach(KernelWriter& writer, const Index& at,
                                                const Dim& first_row, const Dim& count) const {
  if (!is_causal) return {0, keys};
  loop::Builder& b = writer.builder();
  const auto named = [&](const Dim& key) {
    return b.bind("key", b.index_value(min(max(key, 0), keys)), {0, keys.most()});
  };
  const Dim first = window_ > 0 ? named(position(writer, at, first_row) + 1 - window_) : 0;
  return {first, named(position(writer, at, first_row + count - 1) + 1)};
}

loop::Value AttentionProblem::read(KernelWriter& writer, Operand operand, const Index& at,
                                   const Dim& row, const Dim& column,
                                   loop::Predicate predicate) const {
  const Index index =
      operand == Queries ? result_index(at, row, column) : extended(at, {row, column});
  const loop::Value element = writer.read_operand(
      operand, broadcast_index(index, writer.operand_type(operand).shape), predicate);
  return writer.builder().convert(Op::Cast, element, DType::F32);
}

loop::Value AttentionProblem::score(KernelWriter& writer, const Index& at, const Dim& row,
                                    const Dim& key, loop::Value product,
                                    loop::Predicate exists) const {
  loop::Builder& b = writer.builder();
  loop::Value score = b.compute(Op::Mul, {product, writer.read_operand(Scale, {})});
  if (is_causal) {
    // Vectors compare these twice as fast as 64-bit numbers.
    const auto narrow = [&](const Dim& dim) {
      return b.convert(Op::Cast, b.index_value(dim), DType::I32);
    };
    const Dim own = position(writer, at, row);
    const loop::Value place = narrow(key);
    exists = b.both(exists, b.compute(Op::LessEqual, {place, narrow(own)}));
    if (window_ > 0) exists = b.both(exists, b.compute(Op::Less, {narrow(own - window_), place}));
  } else if (writer.subject().operands.size() > MaskOrStarts) {
    score = b.compute(Op::Add,
                      {score, read(writer, MaskOrStarts, at, min(row, tokens - 1), key, exists)});
  }
  if (!exists) return score;
  return b.compute(Op::Select, {*exists, score, b.literal(DType::F32, lowest(DType::F32))});
}

Index AttentionProblem::result_index(const Index& at, const Dim& row, const Dim& column) const {
  if (!is_causal) return extended(at, {row, column});
  return {at[0], at[1] * sharing + mod(row, sharing), floor_div(row, sharing), column};
}

// A sum over no keys is 0.
loop::Value AttentionProblem::normalizer(loop::Builder& b, loop::Value total) const {
  const loop::Value inverse = b.compute(Op::Div, {b.literal(DType::F32, 1.0), total});
  const loop::Value has_keys = b.less(0, keys);
  return b.compute(Op::Select, {has_keys, inverse, b.literal(DType::F32, 0.0)});
}

Dim AttentionProblem::flops() const {
  return element_count(batch) * rows() * (is_causal ? tokens + 1 : 2 * keys) *
         (key_size + value_size);
}

Dim AttentionProblem::position(KernelWriter& writer, const Index& at, const Dim& row) const {
  loop::Builder& b = writer.builder();
  const int64_t most = keys.most();
  loop::Value start = writer.read_operand(MaskOrStarts, {at[0]});
  start = b.compute(Op::Max, {start, b.literal(DType::I64, int64_t{0})});
  start = b.compute(Op::Min, {start, b.literal(DType::I64, most)});
  return b.bind("start", start, {0, most}) + floor_div(row, sharing);
}

}  // namespace tenon::sdk
