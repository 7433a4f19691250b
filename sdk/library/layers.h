// The patterns that most libraries have, and the calls that they become.
//
// A call's images are [N, H, W, C]; a convolution or a pool along one axis has an H of 1. Its
// window has the attributes `sizes`, `strides`, `dilations`, and the padding `before` and `after`.
#pragma once

#include "tenon/sdk/library/rules.h"

namespace tenon::sdk {

// Requires at least one element and fewer than 2^31 bytes of a node and its operands, for every
// value of their dims; each run checks open ones. A rule that uses it must take shapes as Shapes,
// not as Ints.
Objection has_bounded_sizes(Value node, const Match& so_far);
// That, and float32 that is not a dequantised tensor: storing one of those wastes its integers.
Objection is_float32(Value node, const Match& so_far);
// The same two, which also require fixed sizes.
Objection has_fixed_sizes(Value node, const Match& so_far);
Objection is_fixed_float32(Value node, const Match& so_far);

// What a convolution or a dense layer is made of. The patterns must give these three names.
struct LayerParts {
  Pattern x = any("x");
  Pattern weights = constant("weights");
  Pattern bias = constant("bias");
  // On the product. It must require fixed or bounded sizes.
  Condition condition = is_fixed_float32;
};

// A convolution named "product", and any bias after it. The passes have already made a padding with
// zeros part of it. `condition` is the library's own, and may use `window_of`.
Pattern convolution(const LayerParts& parts = {}, const Condition& condition = nullptr);
// A matmul by one matrix, named "product", and any bias after it.
Pattern dense(const LayerParts& parts = {});
// `layer`, and then a maximum with the number "low" and a minimum with "high", each if it is there.
Pattern clamped(const Pattern& layer);
// A max pool or an average pool of "x", over windows or over whole images. `condition` is on the
// pool, and must require float32 of fixed or bounded sizes.
Pattern pooling(const Condition& condition = is_fixed_float32);

// The window of a convolution or a pool, along two axes, with no more padding than it reads.
struct Window {
  Sizes sizes;
  Ints strides;
  Ints dilations;
  Sizes before;
  Sizes after;
};
// That of a Conv, MaxPool or SumPool.
Window window_of(Value node);

// Adds the "bias", as a vector, and the attributes `low` and `high`, where `match` has them.
void add_bias_and_bounds(const Match& match, CallRequest& call);

// A call of "convolution", with `groups`. The weights are [H, W, C / groups, filters], permuted
// by `weight_order`.
CallRequest convolution_call(const Match& match, const Ints& weight_order, Layout layout);
// A call of "dense", on a matrix of rows. The weights are [in, out], permuted by `weight_order`.
CallRequest dense_call(const Match& match, const Ints& weight_order);
// A call of "max_pool", or of "average_pool" with `counts_padding`.
CallRequest pooling_call(const Match& match, Layout layout);

}  // namespace tenon::sdk
