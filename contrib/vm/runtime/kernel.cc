#include "runtime/kernel.h"

#include <algorithm>
#include <array>

#include "tenon/abi/cancellation.h"

namespace tenon::vm {
namespace {

[[noreturn]] void refuse(const char* fault) { fail("the bytecode is not valid: {}", fault); }

bool is_true(const Machine& machine, uint32_t place, size_t lane = 0) {
  return get<uint8_t>(machine.frame + place, lane) != 0;
}

// The address of `count` elements of the instruction's array, from the index in this lane.
template <typename T>
std::byte* elements(const Machine& machine, const Instruction& each, size_t lane, uint64_t count) {
  const Machine::Array& array = machine.arrays[each.b];
  const uint64_t index = get<uint32_t>(machine.frame + each.a, lane);
  if ((index + count) * sizeof(T) > array.bytes)
    fail("the bytecode reached outside a buffer; the artifact is damaged, so compile it again");
  return array.data + (index * sizeof(T));
}

// A local array may overlap the register.
template <typename T, bool IsWide, bool Stores>
void move_neighbours(Machine& machine, const Instruction& each) {
  const size_t count = IsWide ? machine.lanes : 1;
  std::byte* held = machine.frame + each.result;
  if (count > 0 && is_true(machine, each.c)) {
    std::byte* memory = elements<T>(machine, each, 0, count);
    std::memmove(Stores ? memory : held, Stores ? held : memory, count * sizeof(T));
  } else if (!Stores) {
    std::memset(held, 0, count * sizeof(T));
  }
}

template <typename T>
void gather(Machine& machine, const Instruction& each) {
  for (size_t i = 0; i < machine.lanes; ++i) {
    const T value = is_true(machine, each.c, i) ? get<T>(elements<T>(machine, each, i, 1)) : 0;
    set(machine.frame + each.result, i, value);
  }
}

template <typename T>
void scatter(Machine& machine, const Instruction& each) {
  for (size_t i = 0; i < machine.lanes; ++i) {
    if (is_true(machine, each.c, i))
      set(elements<T>(machine, each, i, 1), 0, get<T>(machine.frame + each.result, i));
  }
}

template <typename T, T Step>
void spread(Machine& machine, const Instruction& each) {
  const T first = get<T>(machine.frame + each.a);
  std::byte* result = machine.frame + each.result;
  for (uint32_t i = 0; i < kLanes; ++i) set(result, i, static_cast<T>(first + (Step * i)));
}

template <typename T>
void set_literal(Machine& machine, const Instruction& each) {
  set(machine.frame + each.result, 0, static_cast<T>((uint64_t{each.b} << 32) | each.a));
}

// `T` is the unsigned integer of the elements' size.
template <typename T>
Handler movement_handler(const Instruction& each) {
  constexpr uint32_t kOne = sizeof(T);
  constexpr uint32_t kAll = kLanes * sizeof(T);
  constexpr uint32_t kIndex = sizeof(uint32_t);
  const bool is_wide = each.is_wide != 0;
  switch (each.opcode) {
    case Opcode::Literal: return {set_literal<T>, kOne};
    case Opcode::Broadcast: return {spread<T, 0>, kAll, kOne};
    case Opcode::Ramp: return {spread<T, 1>, kAll, kOne};
    case Opcode::Load:
      return {is_wide ? move_neighbours<T, true, false> : move_neighbours<T, false, false>,
              is_wide ? kAll : kOne, kIndex, 0, 1};
    case Opcode::Store:
      return {is_wide ? move_neighbours<T, true, true> : move_neighbours<T, false, true>,
              is_wide ? kAll : kOne, kIndex, 0, 1};
    case Opcode::Gather: return {gather<T>, kAll, kLanes * kIndex, 0, kLanes};
    case Opcode::Scatter: return {scatter<T>, kAll, kLanes * kIndex, 0, kLanes};
    default: return {};
  }
}

void read_scalar(Machine& machine, const Instruction& each) {
  set(machine.frame + each.result, 0, static_cast<int32_t>(machine.launch.scalars[each.a]));
}

void require(Machine& machine, const Instruction& each) {
  for (size_t i = 0; i < (each.is_wide != 0 ? machine.lanes : 1); ++i) {
    if (!is_true(machine, each.a, i))
      fail("an index is out of range; check the values of the inputs");
  }
}

void set_lanes(Machine& machine, const Instruction& each) {
  machine.lanes = std::min(get<uint32_t>(machine.frame + each.a), kLanes);
}

// Code runs for long only by jumping.
void jump(Machine& machine, const Instruction& each) {
  constexpr uint32_t kJumpsBetweenChecks = 1024;
  machine.next = each.c;
  if (++machine.jumps % kJumpsBetweenChecks == 0 && is_requested(machine.launch.cancellation))
    throw_cancelled();
}

void jump_unless(Machine& machine, const Instruction& each) {
  if (!is_true(machine, each.a)) jump(machine, each);
}

void repeat(Machine& machine, const Instruction& each) {
  const auto count = static_cast<int32_t>(get<uint32_t>(machine.frame + each.result) + 1);
  set(machine.frame + each.result, 0, count);
  if (count < get<int32_t>(machine.frame + each.a)) jump(machine, each);
}

Handler handler_of(const Instruction& each) {
  constexpr uint32_t kWord = sizeof(int32_t);
  if (static_cast<size_t>(each.type) >= kDTypes.size()) return {};
  if (each.opcode <= Opcode::Cast) return arithmetic_handler(each);
  switch (each.opcode) {
    case Opcode::Scalar: return {read_scalar, kWord};
    case Opcode::Require: return {require, 0, each.is_wide != 0 ? kLanes : 1};
    case Opcode::SetLanes: return {set_lanes, 0, kWord};
    case Opcode::Jump: return {jump};
    case Opcode::JumpUnless: return {jump_unless, 0, 1};
    case Opcode::Repeat: return {repeat, kWord, kWord};
    default: break;
  }
  switch (size_of(each.type)) {
    case 1: return movement_handler<uint8_t>(each);
    case 2: return movement_handler<uint16_t>(each);
    case 4: return movement_handler<uint32_t>(each);
    default: return movement_handler<uint64_t>(each);
  }
}

}  // namespace

Kernel::Kernel(Bytecode bytecode) : bytecode_(std::move(bytecode)) {
  const uint64_t frame = bytecode_.frame_bytes;
  if (frame > kLargestFrame) refuse("its frame is too large");
  if (bytecode_.code.size() >= UINT32_MAX) refuse("it is too long");
  for (const auto& [offset, bytes] : bytecode_.locals) {
    if (offset > frame || bytes > frame - offset) refuse("an array lies outside the frame");
  }
  for (const Instruction& instruction : bytecode_.code) steps_.push_back(verify(instruction));
  bytecode_.code = std::vector<Instruction>();
}

Kernel::Step Kernel::verify(const Instruction& instruction) {
  const Handler handler = handler_of(instruction);
  if (handler.run == nullptr) refuse("an instruction is unknown");
  const std::array<std::pair<uint64_t, uint32_t>, 4> registers{
      {{instruction.result, handler.result_bytes},
       {instruction.a, handler.a_bytes},
       {instruction.b, handler.b_bytes},
       {instruction.c, handler.c_bytes}}};
  for (const auto& [offset, bytes] : registers) {
    if (bytes > 0 && offset + bytes > bytecode_.frame_bytes)
      refuse("a register lies outside the frame");
  }
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Scalar && instruction.a >= bytecode_.scalars)
    refuse("it reads a scalar that it does not take");
  if (opcode >= Opcode::Jump && instruction.c > bytecode_.code.size())
    refuse("it jumps outside its code");
  const bool stores = opcode == Opcode::Store || opcode == Opcode::Scatter;
  if (stores || opcode == Opcode::Load || opcode == Opcode::Gather) {
    const bool is_local = instruction.b >= bytecode_.buffers;
    if (is_local && instruction.b - bytecode_.buffers >= bytecode_.locals.size())
      refuse("it uses an array that it does not have");
    if (stores && !is_local) written_.push_back(instruction.b);
  }
  return {handler.run, instruction};
}

void Kernel::check_arguments(const TenonLaunch& launch) const {
  if (launch.buffer_count != bytecode_.buffers || launch.scalar_count != bytecode_.scalars)
    refuse("a kernel is launched with other arguments than it takes");
  for (const uint32_t buffer : written_) {
    if (launch.written[buffer] == 0) refuse("it writes to a buffer that it may only read");
  }
}

void Kernel::run(const TenonLaunch& launch) const {
  check_arguments(launch);
  std::vector<std::byte> frame(bytecode_.frame_bytes);
  std::vector<Machine::Array> arrays;
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count))
    arrays.push_back({static_cast<std::byte*>(slice.memory) + slice.offset, slice.bytes});
  for (const auto& [offset, bytes] : bytecode_.locals)
    arrays.push_back({frame.data() + offset, bytes});

  Machine machine{frame.data(), arrays, launch};
  for (const std::span steps = steps_; machine.next < steps.size();) {
    const Step& step = steps[machine.next++];
    step.run(machine, step.instruction);
  }
}

}  // namespace tenon::vm
