// The parts of a transformer that several operators and formats share. A tensor of heads is
// [batch, heads, tokens, size].
#pragma once

#include <optional>

#include "tenon/sdk/frontend/sizes.h"

namespace tenon::frontend {

// From and to [batch, tokens, heads * size].
Value split_heads(Sizes& sizes, Value x, const Dim& heads);
Value merge_heads(Value heads);
// Repeats each head, until there are `count`.
Value share_heads(Sizes& sizes, Value heads, const Dim& count);

// Over the axes from `axis` on, with no weight.
Value rms_norm(Value x, int64_t axis, double epsilon);

// Turns pairs of each head's elements by angles of [batch, tokens, pairs], and leaves the elements
// after them. A pair is two neighbours if `is_interleaved`, and else one from each half.
Value rotate_heads(Value heads, Value cosines, Value sines, bool is_interleaved);

// What a mask adds to the score of a key that the query does not see.
Value blocked_score(Value like);

// How far before and after its own position a query sees. None is no limit.
struct Reach {
  std::optional<int64_t> before;
  std::optional<int64_t> after;
};

// `mask`, or zeros, with the keys blocked that are out of reach. `first_query` is the I64 position
// of the first query among the keys, as a scalar or [batch, 1]. Without a mask, the result is a
// view that takes linear memory.
std::optional<Value> limit_reach(std::optional<Value> mask, Value q, const Dim& keys,
                                 Value first_query, const Reach& reach);

// sdk/attention_problem.h gives the meaning. The heads of `k` must divide those of `q`.
Value causal_attention(Value q, Value k, Value v, Value scale, Value starts, int64_t window);

}  // namespace tenon::frontend
