// What the vendor's compiler writes and its driver reads. The codegen half never looks inside.
#pragma once

#include <cstdint>

namespace npu {

enum class Opcode : uint32_t { Load, Store, Dense, Bias, Relu, Squash };

// A Header, its Instructions, and then the weights. Sizes and addresses count floats.
struct Header {
  uint32_t magic = 0x3155504e;
  uint32_t instructions = 0;
  uint32_t scratch = 0;
};

// Turns a matrix of `rows` by `width` in the scratch memory into one of `rows` by `columns`. The
// `source` of a Load and the `result` of a Store are instead among the launch's buffers.
struct Instruction {
  Opcode opcode = Opcode::Load;
  uint32_t source = 0;
  uint32_t result = 0;
  uint32_t rows = 0;
  uint32_t width = 0;
  uint32_t columns = 0;
  uint32_t weights = 0;
};

}  // namespace npu
