// The bytecode, and the payload that holds it. Numbers are little-endian.
//
// A kernel has a frame of bytes, which start as zeros. A register is an offset into the frame,
// where one value lies, or kLanes of them for a wide instruction. A Bool is a byte, and any but 0
// is true.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::vm {

inline constexpr uint64_t kPayloadFormat = 1;
inline constexpr uint32_t kLanes = 64;
inline constexpr uint32_t kLargestFrame = uint32_t{64} << 20;

// Artifacts store these numbers, so new ones go at the end.
enum class Opcode : uint8_t {
  // `result` from a, b and c, of the instruction's type. Integers wrap, a zero divisor gives zero,
  // and a shift's count is taken modulo the width. Comparisons give a Bool, and Select takes one.
  Neg,
  Abs,
  Sqrt,
  Floor,
  Ceil,
  Round,
  Exp,
  Log,
  Tanh,
  Erf,
  Sin,
  Cos,
  Not,
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Pow,
  Min,
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  Less,
  LessEqual,
  MulAdd,
  Select,
  // From a, of the `source` type. A float that does not fit an integer gives zero.
  Cast,
  // One value: the bits of a and then b; or the launch's scalar number a, as an I32.
  Literal,
  Scalar,
  // A wide result from one value: a in every lane; or for an I32, a plus the lane's number.
  Broadcast,
  Ramp,
  // Between `result` and the array number b, at the I32 index a, where the Bool c is true.
  // Elsewhere
  // a load gives zeros. Load and Store take one index and one Bool, and if they are wide, move
  // neighbours. Gather and Scatter take an index and a Bool for each lane.
  Load,
  Store,
  Gather,
  Scatter,
  // Fails the launch unless the Bool a is true.
  Require,
  // Wide instructions work on the first lanes, as many as the I32 a says, from now on.
  SetLanes,
  // Goes on at the instruction number c: always; unless the Bool a is true; or if the I32 `result`,
  // once 1 is added to it, is less than the I32 a.
  Jump,
  JumpUnless,
  Repeat,
};

struct Instruction {
  Opcode opcode = Opcode::Jump;
  DType type = DType::I32;
  DType source = DType::I32;
  uint8_t is_wide = 0;
  uint32_t result = 0;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;
};
static_assert(sizeof(Instruction) == 20);

struct Bytecode {
  // Part of the frame.
  struct LocalArray {
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };

  uint64_t frame_bytes = 0;
  uint64_t scalars = 0;
  // Arrays are numbered through the launch's buffers, and then through the local ones.
  uint64_t buffers = 0;
  std::vector<LocalArray> locals;
  std::vector<Instruction> code;

  void write(sdk::PayloadWriter& payload) const {
    for (const uint64_t number : {frame_bytes, scalars, buffers, uint64_t{locals.size()}})
      payload.number(number);
    for (const LocalArray& array : locals) {
      payload.number(array.offset);
      payload.number(array.bytes);
    }
    payload.text({reinterpret_cast<const char*>(code.data()), code.size() * sizeof(Instruction)});
  }

  // It checks only that the payload is long enough.
  static Bytecode read(sdk::PayloadReader& payload) {
    Bytecode kernel{payload.number(), payload.number(), payload.number(), {}, {}};
    for (uint64_t left = payload.number(); left > 0; --left)
      kernel.locals.push_back({payload.number(), payload.number()});
    const std::string bytes = payload.text();
    kernel.code.resize(bytes.size() / sizeof(Instruction));
    bytes.copy(reinterpret_cast<char*>(kernel.code.data()),
               kernel.code.size() * sizeof(Instruction));
    return kernel;
  }
};

}  // namespace tenon::vm
