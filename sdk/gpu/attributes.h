// The attributes that GPU targets have in common.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::sdk::gpu {

// Reads max-threads, max-shared-bytes, max-registers, max-buffers, max-loop-iterations,
// subgroup-size, compute-units, fp64, int64, int16 and int8. One that the target lacks leaves the
// default of Limits, and a value out of range is an error.
Limits limits_of(const wire::Target& target);

// The same for a language that has only 32-bit types (words.h) and no math library. It also reads
// max-allocation.
Limits limits_in_words(const wire::Target& target);

}  // namespace tenon::sdk::gpu
