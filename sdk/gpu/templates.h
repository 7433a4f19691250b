// The GPU's kernel templates. Each adds the launches of one fused group to the program.
#pragma once

#include "tenon/sdk/gpu/tuned_tilings.h"
#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

// Any primitive that is no reduction, by its definition.
void write_map(const Job& job);
// One launch for each operand.
void write_concat(const Job& job);
// Those of an UpdateSlice.
void write_updates(const Job& job);

void write_reduce(const Job& job);

// The rows of a softmax or a layer norm, for which choose_resident_rows must have a tiling.
Rows normalized_rows(const Node& node);
void write_softmax(const Job& job);
void write_layer_norm(const Job& job);

// A depthwise convolution or a pool, with a small window.
void write_sliding_window(const Job& job);
// What one tap of the window at `index` sees of the first operand, in the same channel.
loop::Value read_tap(KernelWriter& writer, const Sliding& sliding, Index index, const Index& tap,
                     Scalar fill, loop::Predicate predicate);

GemmShape matmul_shape(const Graph& graph, const Node& node);
void write_matmul(const Job& job);
void write_conv(const Job& job);
// Of a kPackedMatMul. A workgroup must be able to hold kPanelRows threads.
void write_packed_product(const Job& job);

// TunedTilings::can_tile must hold for it.
AttentionShape attention_shape(const Graph& graph, const Node& node);
void write_attention(const Job& job);

}  // namespace tenon::sdk::gpu
