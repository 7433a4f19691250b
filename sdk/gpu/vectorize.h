// Finds the vector loads and stores of a GPU kernel.
#pragma once

#include "tenon/ir/kernel.h"

namespace tenon::sdk::gpu {

// Merges accesses to neighbouring elements of 16 or 32 bits that are provably aligned and have one
// predicate. Templates therefore only have to give a thread neighbouring elements, and whatever is
// fused into them gets vectors too. Stores to parameters move to the end of their run of plain
// statements, in which no thread may store to one element twice.
void vectorize(loop::Kernel& kernel, int64_t most_elements);

}  // namespace tenon::sdk::gpu
