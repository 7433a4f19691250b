// 16-bit floats in kernels. They are stored as they are, and computed on as F32.
#pragma once

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel.h"

namespace tenon::sdk {

// The type that a node's elements had before they were widened and moved about; else its own.
DType source_dtype(const Graph& graph, NodeId node);

// Turns each cast to or from a 16-bit float into bitcasts and 32-bit arithmetic, except those of
// F16 for a device that `converts_float16` itself. If `bfloat16_intrinsic` is given, that rounds
// two F32 to the BF16s in a U32.
void spell_out_conversions(loop::Kernel& kernel, bool converts_float16,
                           const std::string& bfloat16_intrinsic = "");

}  // namespace tenon::sdk
