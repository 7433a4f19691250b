// The gradients of products, pools, norms and attention. They are made of the same operations, so
// every target runs them with the templates that it has for those.
#include <cmath>
#include <numbers>

#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/gradient_rules.h"
#include "tenon/sdk/frontend/images.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::frontend {
namespace {

Shape pixels_of(Value image) { return dims_between(image, 1, image.rank() - 1); }
Value as_matrix(Value x) { return merge_leading_axes(x, x.rank() - 1); }

// Each channel has filters of its own, so there is no product to share.
Value depthwise_weight_gradient(Value x, Value g, const Sliding& sliding) {
  const int64_t count = x.rank() - 2;
  const Value taps = windows(x, sliding, 0.0);
  const Dim channels = x.shape().back();
  const Value spread = reshape(g, dims_between(g, 0, count + 1) + Shape(count, 1) +
                                      Shape{channels, floor_div(g.shape().back(), channels)});
  return reduce(Op::ReduceSum, unsqueeze(taps, {taps.rank()}) * spread, axes_from(0, count + 1));
}

// With the batch and the channels exchanged, the gradient is itself the filter of a convolution.
Value weight_gradient_by_conv(Value x, Value g, const Sliding& sliding, int64_t groups) {
  const int64_t count = x.rank() - 2;
  const Dim channels = floor_div(x.shape().back(), groups);
  const Value split = reshape(x, dims_between(x, 0, count + 1) + Shape{groups, channels});
  Ints order{count + 2};
  for (int64_t axis = 1; axis <= count + 1; ++axis) order.push_back(axis);
  order.push_back(0);
  const Value sums =
      conv(flatten_from(transpose(split, order), count + 1), move_axis(g, 0, count),
           {{}, sliding.dilations, sliding.strides, sliding.low, sliding.high}, groups);
  const Shape taps = Shape{channels} + to_dims(sliding.sizes) + Shape{g.shape().back()};
  return move_axis(slice(sums, Shape(x.rank()), taps, Ints(x.rank(), 1)), 0, count);
}

// One product for each tap, since a convolution's filter must have a fixed size.
Value weight_gradient_by_taps(Value x, Value g, const Sliding& sliding, int64_t groups) {
  const auto by_groups = [&](Value image) {
    const Value rows = as_matrix(image);
    return reshape(rows, {rows.shape()[0], groups, floor_div(rows.shape()[1], groups)});
  };
  const Value padded = pad_image(x, sliding, 0.0);
  const Value right = transpose(by_groups(g), {1, 0, 2});
  const Shape kernel = to_dims(sliding.sizes);
  const int64_t count = x.rank() - 2;
  Ints steps = sliding.strides;
  steps.insert(steps.begin(), 1);
  steps.push_back(1);
  std::vector<Value> taps;
  for (int64_t tap = 0; tap < element_count(kernel).constant(); ++tap) {
    Shape starts = Shape{0} + unflatten_index(tap, kernel) + Shape{0};
    for (int64_t i = 0; i < count; ++i) starts[i + 1] = starts[i + 1] * sliding.dilations[i];
    const Value met =
        slice(padded, starts, dims_between(g, 0, count + 1) + Shape{x.shape().back()}, steps);
    taps.push_back(transpose(matmul(transpose(by_groups(met), {1, 2, 0}), right), {1, 0, 2}));
  }
  return stack(taps, 0);
}

Value weight_gradient(Value x, Value g, const Sliding& sliding, int64_t groups) {
  if (groups > 1 && x.shape().back() == groups) return depthwise_weight_gradient(x, g, sliding);
  const bool is_fixed = is_constant(g.shape()) && element_count(g.shape()) != 0;
  return is_fixed && element_count(to_dims(sliding.sizes)) != 1
             ? weight_gradient_by_conv(x, g, sliding, groups)
             : weight_gradient_by_taps(x, g, sliding, groups);
}

// With no stride it is the convolution by the weights turned around, padded as far as they reach.
Value input_gradient(Value x, Value weights, Value g, const Sliding& sliding, int64_t groups) {
  const int64_t count = x.rank() - 2;
  Sliding back = sliding;
  bool is_plain = sliding.strides == Ints(count, 1);
  for (int64_t i = 0; i < count; ++i) {
    back.low[i] = extent(sliding, i) - 1 - sliding.low[i];
    back.high[i] = extent(sliding, i) - 1 - sliding.high[i];
    is_plain = is_plain && provably_at_most(0, back.low[i]) && provably_at_most(0, back.high[i]);
  }
  if (!is_plain) {
    Ints order = axes_from(0, count);
    order.insert(order.begin(), {count + 1, count});
    return transposed_conv(g, transpose(weights, order), sliding, groups, pixels_of(x));
  }
  for (int64_t axis = 0; axis < count; ++axis) weights = reversed(weights, axis);
  const Shape kernel = dims_between(weights, 0, count);
  const Dim channels = weights.shape()[count];
  const Dim filters = floor_div(weights.shape().back(), groups);
  const Value split = reshape(weights, {element_count(kernel), channels, groups, filters});
  const Value turned =
      reshape(transpose(split, {0, 3, 2, 1}), kernel + Shape{filters, channels * groups});
  return respelled(conv(g, turned, back, groups), x.shape());
}

struct AttentionOperands {
  Value q;
  Value k;
  Value v;
  Value scale;
  std::optional<Value> mask;
};

struct AttentionGradients {
  Value q;
  Value k;
  Value v;
  // Of the scaled and masked scores.
  Value scores;
};

// The weights are computed anew. `overlaps` are the products of the result's rows with those of
// `g`.
AttentionGradients attention_gradients(const AttentionOperands& of, Value g, Value overlaps) {
  Value scores = matmul(of.q, transpose_matrix(of.k)) * of.scale;
  if (of.mask) scores = scores + *of.mask;
  const Value weights = softmax(scores, scores.rank() - 1);
  const Value slopes = weights * (matmul(g, transpose_matrix(of.v)) - overlaps);
  return {matmul(slopes, of.k) * of.scale, matmul(transpose_matrix(slopes), of.q) * of.scale,
          matmul(transpose_matrix(weights), g), slopes};
}

// A view that enters a loop is stored, and a causal mask is a view of far less.
Value viewed_again(Value x) {
  const bool is_view = class_of(x.op()) == OpClass::Movement && x.node().operands.size() == 1;
  return is_view ? clone(x.graph(), x.node(), {viewed_again(x.operand(0))}) : x;
}

// In blocks of queries, so that memory grows with the length and not with its square. The last
// block is filled up with queries that have no gradient.
AttentionGradients attention_gradients_in_blocks(const AttentionOperands& of, Value g,
                                                 Value overlaps) {
  constexpr int64_t kBlock = 128;
  const Dim queries = second_last(g.shape());
  const Dim blocks = ceil_div(queries, kBlock);
  const auto pass = [&](const Dim& index, const std::vector<Value>& sums) {
    const Value rows =
        positions(g.graph(), DType::I64, kBlock) + dim_value(g.graph(), index * kBlock);
    const auto block_of = [&](Value x) {
      if (x.rank() < 2 || second_last(x.shape()) == 1) return x;
      return gather(x, minimum(rows, dim_like(rows, queries - 1)), x.rank() - 2);
    };
    const auto or_zero = [&](Value x) {
      return select(unsqueeze(less(rows, dim_like(rows, queries)), {1}), block_of(x), zero_like(x));
    };
    AttentionOperands part = of;
    part.q = block_of(of.q);
    if (of.mask) part.mask = block_of(viewed_again(*of.mask));
    const AttentionGradients own = attention_gradients(part, or_zero(g), or_zero(overlaps));
    return LoopPass{{sums[0] + sum_to(own.k, of.k.shape()), sums[1] + sum_to(own.v, of.v.shape())},
                    {own.q}};
  };
  const auto zeros = [](Value like) { return broadcast(zero_like(like), like.shape()); };
  const LoopResults loop =
      repeat(g.graph(), {.count = blocks, .initial = {zeros(of.k), zeros(of.v)}}, pass);
  const int64_t axis = g.rank() - 2;
  const Value all = move_axis(loop.stacked[0], 0, axis);
  const Value rows = reshape(
      all, dims_between(all, 0, axis) + Shape{all.shape()[axis] * kBlock, all.shape().back()});
  return {slice_axis(rows, axis, 0, queries), loop.last[0], loop.last[1]};
}

}  // namespace

void pull_back_matmul(Value y, Value g, Adjoints& adjoints) {
  const Value a = y.operand(0);
  const Value b = y.operand(1);
  adjoints.add(a, [&] { return matmul(g, transpose_matrix(b)); });
  adjoints.add(b, [&] {
    const bool is_shared = element_count(dims_between(b, 0, b.rank() - 2)) == 1;
    if (!is_shared) return matmul(transpose_matrix(a), g);
    return reshape(matmul(transpose_matrix(as_matrix(a)), as_matrix(g)), b.shape());
  });
}

void pull_back_conv(Value y, Value g, Adjoints& adjoints) {
  const Value x = y.operand(0);
  const Value weights = y.operand(1);
  const Sliding sliding = sliding_of(y.graph(), y.node());
  const int64_t groups = y.node().integer("groups");
  adjoints.add(x, [&] { return input_gradient(x, weights, g, sliding, groups); });
  adjoints.add(weights,
               [&] { return reshape(weight_gradient(x, g, sliding, groups), weights.shape()); });
}

void pull_back_attention(Value y, Value g, Adjoints& adjoints) {
  constexpr int64_t kMostScoresAtOnce = int64_t{256} * 256;
  AttentionOperands of{y.operand(0), y.operand(1), y.operand(2), cast(y.operand(3), y.dtype())};
  if (y.node().operands.size() == 5) of.mask = y.operand(4);
  const Value overlaps = reduce(Op::ReduceSum, g * y, {y.rank() - 1});
  const bool needs_scores = adjoints.wants(y.operand(3)) || (of.mask && adjoints.wants(*of.mask));
  const int64_t queries = second_last(y.shape()).typical();
  const bool is_long =
      queries > 1 && queries * second_last(of.k.shape()).typical() > kMostScoresAtOnce;
  const AttentionGradients all = is_long && !needs_scores
                                     ? attention_gradients_in_blocks(of, g, overlaps)
                                     : attention_gradients(of, g, overlaps);
  adjoints.add(of.q, all.q);
  adjoints.add(of.k, all.k);
  adjoints.add(of.v, all.v);
  adjoints.add(y.operand(3), [&] {
    return sum_of_all(widen(all.scores * matmul(of.q, transpose_matrix(of.k))));
  });
  if (of.mask) adjoints.add(*of.mask, all.scores);
}

// A maximum's gradient goes to the first tap that holds it.
Value pool_gradient(Value y, Value g) {
  const Value x = y.operand(0);
  const Sliding sliding = sliding_of(y.graph(), y.node());
  if (y.op() == Op::MaxPool)
    return spread_to_maxima(g, places_of_maxima(x, y, sliding), sliding, pixels_of(x));
  const Value taps = unsqueeze(g, axes_from(x.rank() - 1, (2 * x.rank()) - 3));
  return add_up_windows(broadcast(taps, windows(x, sliding, 0.0).shape()), sliding, pixels_of(x));
}

Value softmax_gradient(Value y, Value g, int64_t axis) {
  return y * (g - reduce(Op::ReduceSum, g * y, {axis}));
}

Value layer_norm_gradient(Value y, Value g) {
  const Ints last{y.rank() - 1};
  const Value x = widen(y.operand(0));
  const Value centred = x - mean(x, last);
  const Value scale = one_like(x) / sqrt(mean(centred * centred, last) + y.operand(1));
  const Value wide = widen(g);
  const Value normal = centred * scale;
  return cast((wide - mean(wide, last) - normal * mean(wide * normal, last)) * scale, y.dtype());
}

Value gelu_gradient(Value y, Value g) {
  const Value x = y.operand(0);
  if (y.node().integer("approximate") == 0) {
    const Value below = (operation(Op::Erf, {x * (1 / std::numbers::sqrt2)}) + 1.0) * 0.5;
    return g * (below + x * exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2));
  }
  constexpr double kCubic = 0.044715;
  const double scale = std::sqrt(2 / std::numbers::pi);
  const Value bent = tanh(x * (x * x * (kCubic * scale) + scale));
  const Value slope = (-(bent * bent) + 1.0) * x * (x * x * (3 * kCubic * scale) + scale);
  return g * (bent + 1.0 + slope) * 0.5;
}

}  // namespace tenon::frontend
