// An Attention or a causal attention, as the templates of both see it.
#pragma once

#include "tenon/sdk/kernel_writer.h"

namespace tenon::sdk {

// (q [batch, heads, tokens, D] of F32, k [batch, groups, keys, D], v [batch, groups, keys, E],
// scalar scale, starts [batch] of I64) to [batch, heads, tokens, E]. Neighbouring heads share a
// group's keys and values, which may be 16-bit floats. A query stands at its sequence's start plus
// its token, and sees the keys up to there: all of them, or the last `window` if that is positive.
inline constexpr std::string_view kCausalAttention = "tenon.causal_attention";

// For each element of `batch`, rows of queries meet one matrix of keys. The heads that share those
// are neighbouring rows.
class AttentionProblem {
 public:
  enum Operand : uint8_t { Queries, Keys, Contents, Scale, MaskOrStarts };
  static constexpr int64_t kFewTokens = 4;

  // Whether the node is one, of F32 and with heads of a known size.
  static bool describes(const Graph& graph, const Node& node);
  AttentionProblem(const Graph& graph, const Node& node);

  Dim rows() const { return tokens * sharing; }
  // The most heads, up to `limit`, into which those that share can be divided evenly.
  int64_t sharing_up_to(int64_t limit) const;
  // 1 in a run with so few tokens that each should go through the keys by itself, and else 0.
  Dim has_few_tokens() const;

  struct Range {
    Dim first;
    Dim end;
  };
  // Covers the keys that any of some rows sees.
  Range reach(KernelWriter& writer, const Index& at, const Dim& first_row, const Dim& count) const;
  // An F32 of the queries, the keys or their contents.
  loop::Value read(KernelWriter& writer, Operand operand, const Index& at, const Dim& row,
                   const Dim& column, loop::Predicate predicate = {}) const;
  // Scales and masks the product of a query and a key. The row may lie past the last.
  loop::Value score(KernelWriter& writer, const Index& at, const Dim& row, const Dim& key,
                    loop::Value product, loop::Predicate exists) const;
  Index result_index(const Index& at, const Dim& row, const Dim& column) const;
  // What turns a row's sums into its result, given the total of its weights.
  loop::Value normalizer(loop::Builder& b, loop::Value total) const;
  // For a causal one, this leaves out the keys before the start, of which only the run knows.
  Dim flops() const;

  bool is_causal;
  Shape batch;
  Dim tokens;
  int64_t sharing = 1;
  Dim keys;
  int64_t key_size;
  int64_t value_size;

 private:
  Dim position(KernelWriter& writer, const Index& at, const Dim& row) const;

  int64_t window_ = 0;
};

}  // namespace tenon::sdk
