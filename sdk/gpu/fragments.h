// The matrix unit for which the GEMM template has a form: that of NVIDIA's mma.sync.
#pragma once

#include <cstdint>

namespace tenon::sdk::gpu {

// An intrinsic, by which each run of 32 threads adds the product of a 16x8 and an 8x8 matrix to a
// 16x8 one of F32. A factor is an F32, rounded to TF32's 11 bits, or a U32 that holds an F16 for
// each of two steps along K. Thread 4g + t of a run holds, by row and column:
//
//   operands 0 to 3     the left factor     (g, t)   (g + 8, t)    (g, t + 4)    (g + 8, t + 4)
//   operands 4 and 5    the right factor    (t, g)   (t + 4, g)
//   the rest; results   the sums            (g, 2t)  (g, 2t + 1)   (g + 8, 2t)   (g + 8, 2t + 1)
inline constexpr const char* kMultiplyFragments = "multiply_fragments";
inline constexpr int64_t kFragmentThreads = 32;

}  // namespace tenon::sdk::gpu
