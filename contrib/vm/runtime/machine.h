// What instructions work on, and how one is made ready to run.
#pragma once

#include <span>

#include "bytecode.h"
#include "tenon/abi/execution.h"

namespace tenon::vm {

struct Machine {
  struct Array {
    std::byte* data;
    uint64_t bytes;
  };

  std::byte* frame;
  std::span<const Array> arrays;
  const TenonLaunch& launch;
  uint32_t lanes = 0;
  // The number of the instruction that comes next.
  uint32_t next = 0;
  uint32_t jumps = 0;
};

// Registers may overlap, and may lie at any offset.
template <typename T>
T get(const std::byte* place, size_t lane = 0) {
  T value;
  std::memcpy(&value, place + (lane * sizeof value), sizeof value);
  return value;
}

template <typename T>
void set(std::byte* place, size_t lane, T value) {
  std::memcpy(place + (lane * sizeof value), &value, sizeof value);
}

// What runs an instruction, and the most bytes that it touches at each of its registers. The loader
// checks those against the frame, so `run` need not. A field that is no register has 0.
struct Handler {
  void (*run)(Machine& machine, const Instruction& instruction) = nullptr;
  uint32_t result_bytes = 0;
  uint32_t a_bytes = 0;
  uint32_t b_bytes = 0;
  uint32_t c_bytes = 0;
};

// For the opcodes up to Cast. `run` is null if the opcode does not take the types.
Handler arithmetic_handler(const Instruction& instruction);

}  // namespace tenon::vm
