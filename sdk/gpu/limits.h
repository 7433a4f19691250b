// What the GPU templates need to know of a device and of its kernel language.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "tenon/abi/dtype.h"
#include "tenon/sdk/gpu/matrix_unit.h"

namespace tenon::sdk::gpu {

// Beyond any device, yet small enough that the sizes within it can be multiplied by a tile's.
inline constexpr int64_t kUnlimited = int64_t{1} << 48;
// Dims, coordinates and loop variables have 32 bits.
inline constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();

struct Limits {
  // The threads of a workgroup, which has one dimension.
  int64_t max_threads = 256;
  // For one workgroup.
  int64_t max_shared_bytes = int64_t{32} << 10;
  // For all the workgroups of a compute unit. It only guides the choice of tiles.
  int64_t unit_shared_bytes = kUnlimited;
  // Workgroups along each axis of a grid.
  std::array<int64_t, 3> max_grid{65535, 65535, 65535};
  // For one kernel, the fault flag included. Below 6, some operations cannot be compiled.
  int64_t max_buffers = 16;
  // Of one of a kernel's buffers.
  int64_t max_buffer_bytes = kUnlimited;
  // Of one thread, over all its loops.
  int64_t max_loop_iterations = kUnlimited;
  // A power of two such that each aligned run of so many threads can shuffle; or 0 for no shuffles.
  int64_t subgroup_size = 0;
  // Of the kind that runs workgroups side by side. It only guides how finely work is split.
  int64_t compute_units = 32;
  // The chips that the code is made for, if it is not for any. Tuning records are kept apart by it.
  std::string architecture;

  // Each element type that the device lacks, with the fix: "set fp64 = true, if the device has it".
  // Bool is stored as U8 and the 16-bit floats as U16, and they are lacking if those are. I32, U32
  // and F32 are always there.
  std::map<DType, std::string> missing_dtypes;
  // Whether the language has no integers but those of 32 bits. Kernels then come in the form of
  // words.h, and F64 must be among the missing types.
  bool has_only_words = false;
  // Whether the language has exp, log, tanh, erf, sin, cos, pow and fmod, within 16 units in the
  // last place and with C's special cases. Otherwise they are spelled out for F32. For F64, exp and
  // log are, and the others are refused.
  bool has_math_library = true;
  // Whether the language converts between F16 and F32, as its Dialect then says. Otherwise that is
  // spelled out, as it always is for BF16.
  bool converts_float16 = false;
  // Whether there are the intrinsics kDotSignedBytes and kDotBits of word_products.h.
  bool dots_bytes = false;
  bool dots_bits = false;
  // Of one load or store: 4, or 8 if that many 16-bit floats move at once.
  int64_t max_vector_elements = 4;
  // Whether there are the intrinsics of async_copies.h.
  bool copies_asynchronously = false;
  // Products and attention of the factors that it takes use it.
  MatrixUnit matrix_unit;
  // Whether many rows by block-quantised weights may go to that unit as BF16.
  bool rounds_activations = true;
  // The 32-bit registers of one thread. Products and attention take tiles that are estimated to
  // fit.
  int64_t max_registers = kUnlimited;
};

}  // namespace tenon::sdk::gpu
