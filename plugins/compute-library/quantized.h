// Convolutions and dense layers on 8-bit integers, with one scale and zero point for each tensor.
#pragma once

#include "tenon/sdk/library/layers.h"

namespace tenon::compute_library {

// Dequantised operands.
sdk::LayerParts quantized_parts();
// A layer of those parts, any clamp, and the quantisation of the result.
sdk::Pattern quantized(const sdk::Pattern& layer);
// Gives each operand but the bias the attributes "NAME scale" and "NAME zero point". The clamp's
// bounds become integers of the result.
sdk::CallRequest with_quantization(const sdk::Match& match, sdk::CallRequest call);

// Gives each product and sum its own Dequantize nodes, since a pattern cannot hold one that others
// use.
Graph unshare_dequantize(const Graph& graph);

}  // namespace tenon::compute_library
