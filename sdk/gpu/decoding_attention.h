// Causal attention for the few tokens of a decoder's step.
#pragma once

#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

// Makes two of each causal attention, of which a run gives all its tokens to one: few go to the
// template here, and many to the body.
Graph split_off_decoding(const Graph& graph, const Limits& limits);

bool is_decoding_attention(const Graph& graph, const Node& node, const Limits& limits);
void write_decoding_attention(const Job& job);

}  // namespace tenon::sdk::gpu
