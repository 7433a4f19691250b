// Arithmetic for choosing the sizes of tiles, blocks and tasks.
#pragma once

#include <algorithm>

#include "tenon/sdk/typical_sizes.h"

namespace tenon::cpu {

// Enough for the threads of a common machine to share evenly. The artifact does not know how many
// there will be.
inline constexpr int64_t kWantedTasks = 32;
// Where smaller tasks cost next to nothing.
inline constexpr int64_t kTasksOfManyCores = 128;

using sdk::typical_count;
using sdk::typical_length;

inline int64_t most(const Dim& dim) { return std::max<int64_t>(dim.bounds().max, 1); }
inline int64_t parts(int64_t total, int64_t size) { return (total + size - 1) / size; }
inline int64_t rounded_up(int64_t total, int64_t size) { return parts(total, size) * size; }

// The size of the fewest equal parts of `total` that are no larger than `limit`.
inline int64_t even_size(int64_t total, int64_t limit) {
  return parts(total, parts(total, std::max<int64_t>(limit, 1)));
}

}  // namespace tenon::cpu
