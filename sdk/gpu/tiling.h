// Templates' parameters, and the models that pick them.
#pragma once

#include <optional>

#include "tenon/ir/ops.h"
#include "tenon/sdk/gpu/limits.h"
#include "tenon/sdk/typical_sizes.h"

namespace tenon::sdk::gpu {

// Memory is read fastest when so many neighbouring threads read neighbouring elements.
inline constexpr int64_t kCoalescedThreads = 32;

// Dim::most, but at least 1. Runs check that open sizes keep to it.
int64_t most(const Dim& size);
// How many parts of `size` cover `total`.
int64_t parts(int64_t total, int64_t size);
// The size of the fewest equal parts that cover `total` and are no larger than `limit`.
int64_t even_share(int64_t total, int64_t limit);
// How many neighbours along an axis a thread takes: a vector, if that never straddles the end.
int64_t vector_width(const Dim& extent, int64_t widest = 4);
// The elements of the widest vector that is stored as `dtype`.
int64_t widest_vector(DType dtype, const Limits& limits);
// A power of two, for a kernel with work for `wanted` threads in all.
int64_t choose_threads(int64_t wanted, const Limits& limits);
// The iterations of a kernel's main loop, which leave room for its others.
int64_t loop_budget(const Limits& limits);

// Rows of elements, each of which is reduced.
struct Rows {
  Dim count;
  Dim length;
  // Whether neighbours in memory are in one row. If not, they are in neighbouring rows.
  bool contiguous = true;
  // Of what the elements are read from.
  int64_t widest_vector = 4;
  // So many neighbouring rows are always neighbours in memory, if they are not `contiguous`.
  Dim abreast = 1;
};

// A team of threads shares a row, and a workgroup holds one team or several.
struct RowTiling {
  int64_t threads = 1;
  int64_t team = 1;
  // A thread takes `width` neighbouring elements at each of its steps.
  int64_t width = 1;
  int64_t steps = 1;
  // It takes them of so many neighbouring rows.
  int64_t rows = 1;
  // It loads the elements of so many steps before it needs the first.
  int64_t batch = 1;

  // A longer row is split among teams.
  int64_t span() const { return team * width * steps; }
};

RowTiling choose_reduction(const Rows& rows, const Limits& limits);
// One whose team holds a whole row in its registers, if there is one.
std::optional<RowTiling> choose_resident_rows(const Rows& rows, const Limits& limits);

// A thread's share of a sliding window's results. Each divides its axis.
struct WindowTiling {
  int64_t pixels = 1;
  int64_t channels = 1;
  // A whole row of taps, or 1.
  int64_t unrolled_taps = 1;
};

WindowTiling choose_window(const Shape& result, const Sliding& sliding, const Limits& limits);

}  // namespace tenon::sdk::gpu
