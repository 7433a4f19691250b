#include "tenon/conformance/guards.h"

#include <algorithm>
#include <cstring>

namespace tenon::conformance {
namespace {

using driver::kHostMemory;
using driver::LinkedProgram;
using Role = Program::Buffer::Role;

constexpr int64_t kGuardBytes = 1024;
// The size of the widest element, which is all the alignment that a caller's tensor needs.
constexpr int64_t kCallerAlignment = 8;

class Rewriter {
 public:
  explicit Rewriter(driver::Variant& variant)
      : program_(variant.program), assignment_(variant.buffers) {}

  size_t add_buffer(const LinkedProgram::Buffer& buffer, MemoryPlan::Position position) {
    program_.buffers.push_back(buffer);
    assignment_.positions.emplace_back(position);
    return program_.buffers.size() - 1;
  }

  // A buffer that is the whole of a new allocation.
  size_t allocate(Role role, size_t index, int64_t bytes, driver::Memory memory) {
    assignment_.allocations.push_back({role, index, bytes, memory});
    return add_buffer({{role, index, bytes}, memory}, {assignment_.allocations.size() - 1, 0});
  }

  // Makes an input or an output a temporary, which is copied from or to the caller's tensor.
  void detach_from_caller(size_t buffer) {
    const LinkedProgram::Buffer port = program_.buffers[buffer];
    const size_t callers = add_buffer(port, *assignment_.positions[buffer]);
    program_.buffers[buffer].role = Role::Temporary;
    if (port.role == Role::Input) {
      program_.steps.insert(program_.steps.begin(), LinkedProgram::Copy{callers, buffer});
    } else {
      program_.steps.emplace_back(LinkedProgram::Copy{buffer, callers});
    }
  }

  void enclose(size_t buffer, int64_t offset, std::byte pattern) {
    const driver::Memory memory = program_.buffers[buffer].memory;
    const int64_t bytes = offset + program_.buffers[buffer].bytes.bounds().max + kGuardBytes;
    const size_t envelope = allocate(Role::Temporary, 0, bytes, memory);
    assignment_.positions[buffer] = {assignment_.positions[envelope]->allocation, offset};

    const size_t filler = allocate(Role::Constant, program_.constants.size(), bytes, kHostMemory);
    program_.constants.push_back(Tensor::make(
        DType::U8, {bytes}, [&](void* to) { std::memset(to, static_cast<int>(pattern), bytes); }));
    program_.steps.insert(program_.steps.begin(), LinkedProgram::Copy{filler, envelope});

    const size_t result = allocate(Role::Output, program_.outputs.size(), bytes, kHostMemory);
    program_.outputs.push_back({fmt::format("envelope {}", buffer), {DType::U8, {bytes}}, {bytes}});
    program_.steps.emplace_back(LinkedProgram::Copy{envelope, result});
  }

 private:
  LinkedProgram& program_;
  driver::BufferAssignment& assignment_;
};

// The origin of the first launch that takes each buffer.
std::map<size_t, std::string> origins_of_buffers(const LinkedProgram& program) {
  std::map<size_t, std::string> origins;
  for (const LinkedProgram::Step& step : program.steps) {
    const auto* launch = std::get_if<LinkedProgram::Launch>(&step);
    if (launch == nullptr) continue;
    for (const Program::Argument& argument : launch->arguments) {
      origins.emplace(argument.buffer, launch->origin);
    }
    if (launch->scratch) origins.emplace(*launch->scratch, launch->origin);
  }
  return origins;
}

// The name of the model's input that a buffer is, or is a copy of, unless a launch may update it.
std::optional<std::string> input_in(const LinkedProgram& program, size_t buffer) {
  const auto writes_it = [&](const Program::Argument& each) {
    return each.written && each.buffer == buffer;
  };
  for (const LinkedProgram::Step& step : program.steps) {
    const auto* launch = std::get_if<LinkedProgram::Launch>(&step);
    if (launch != nullptr && std::ranges::any_of(launch->arguments, writes_it)) return std::nullopt;
  }
  for (const LinkedProgram::Step& step : program.steps) {
    const auto* copy = std::get_if<LinkedProgram::Copy>(&step);
    if (copy != nullptr && copy->destination == buffer) return input_in(program, copy->source);
  }
  if (program.buffers[buffer].role != Role::Input) return std::nullopt;
  return program.inputs[program.buffers[buffer].index].name;
}

}  // namespace

Guards::Guards(driver::Variant& variant) {
  const LinkedProgram original = variant.program;
  const MemoryLimits limits = driver::memory_limits(original.targets.front());
  Rewriter rewriter(variant);
  for (const auto& [index, origin] : origins_of_buffers(original)) {
    const LinkedProgram::Buffer& buffer = original.buffers[index];
    if (buffer.role == Role::Constant) continue;
    Dim bytes = buffer.bytes;
    for (const auto& [symbol, value] : sample_dims()) bytes = bytes.substitute(symbol, value);
    // Each pattern is a large number of any type. They differ, so that copying one guard over
    // another shows.
    Envelope envelope{origin, static_cast<std::byte>(0x69 + (envelopes_.size() % 19)),
                      limits.sliceable ? align_up(kGuardBytes, limits.alignment) : 0,
                      bytes.bounds().max, input_in(original, index)};
    if (buffer.role != Role::Temporary) {
      rewriter.detach_from_caller(index);
      envelope.offset += kCallerAlignment;
    }
    rewriter.enclose(index, envelope.offset, envelope.pattern);
    envelopes_.push_back(std::move(envelope));
  }
}

std::optional<std::string> Guards::breach(const Inputs& inputs,
                                          std::span<const Tensor> outputs) const {
  for (size_t i = 0; i < envelopes_.size(); ++i) {
    const auto& [origin, pattern, offset, bytes, input] = envelopes_[i];
    const std::span<const std::byte> found = outputs.last(envelopes_.size())[i].bytes();
    for (int64_t at = 0; at < std::ssize(found); ++at) {
      if (found[at] == pattern || (at >= offset && at < offset + bytes)) continue;
      return fmt::format("{}: it wrote out of bounds, at byte {} of a buffer of {} bytes", origin,
                         at - offset, bytes);
    }
    if (input && !std::ranges::equal(found.subspan(offset, bytes), inputs.at(*input).bytes())) {
      return fmt::format("{}: it overwrote an input", origin);
    }
  }
  return std::nullopt;
}

}  // namespace tenon::conformance
