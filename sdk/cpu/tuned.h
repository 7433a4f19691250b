// The choices that tuning may make. Each gives its record's answer, else the cost model's.
#pragma once

#include "tenon/sdk/cpu/gemm_tiling.h"
#include "tenon/sdk/cpu/machine.h"
#include "tenon/sdk/tuning.h"

namespace tenon::cpu {

// Records are kept apart by the CPU's model, the width of its vectors, and the weights' layout. No
// record changes a common layout.
sdk::Tuning tuning_for(sdk::Tuning::Purpose purpose, const Machine& machine,
                       const wire::BuildOptions& options);

// For the product of `shape` that computes `node`, or a part of it.
GemmTiling tuned_tiling(const Graph& graph, const Node& node, const GemmShape& shape,
                        const Machine& machine, sdk::Tuning& tuning);

// As choose_winograd_tile. Moving the convolution's padding to its operand changes no answer.
int64_t tuned_winograd_tile(const Graph& graph, const Node& conv, const Machine& machine,
                            sdk::Tuning& tuning);

}  // namespace tenon::cpu
