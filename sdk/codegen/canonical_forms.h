// Rewrites that leave a target's templates fewer cases. Each returns its argument if it does not
// apply.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::sdk {

// A convolution whose window is one pixel, without padding or groups, as a matmul.
Value pointwise_conv_as_matmul(Value value);

// A convolution of volumes as the reshaped one of their planes, whose channels are those of all the
// planes that a filter reaches. It must have no groups.
Value conv_of_planes(Value value);

// A dilated convolution of images, with strides of 1, as the plain one of a batch of their phases:
// the pixels that are a dilation apart.
struct PhasedConv {
  Value phases;
  Value result;
};
PhasedConv conv_of_phases(Value value);

// A matmul whose right operand has no batch, as one of two matrices.
Value merge_batch_into_rows(Value value);

// Whether each filter of a convolution sees a single channel, of several.
bool is_depthwise(const Graph& graph, const Node& node);

}  // namespace tenon::sdk
