#include "tenon/driver/buffer_assignment.h"

#include <algorithm>
#include <map>

namespace tenon::driver {
namespace {

using Role = Program::Buffer::Role;

constexpr int64_t kHostAlignment = 64;
constexpr int64_t kDeviceAlignment = 256;
// No processor addresses more.
constexpr int64_t kLargestBuffer = int64_t{1} << 47;
// For all temporaries together, so that no address in a workspace overflows.
constexpr int64_t kMostTemporaryBytes = int64_t{1} << 58;

MemoryLimits limits_of(const LinkedProgram& program, Memory memory) {
  if (memory == kHostMemory) return {.alignment = kHostAlignment};
  return memory_limits(program.targets[memory]);
}

std::vector<size_t> buffers_of(const LinkedProgram::Step& step) {
  if (const auto* copy = std::get_if<LinkedProgram::Copy>(&step)) {
    return {copy->source, copy->destination};
  }
  if (const auto* read = std::get_if<LinkedProgram::ReadDim>(&step)) return {read->source};
  if (const auto* swap = std::get_if<LinkedProgram::Swap>(&step))
    return {swap->first, swap->second};
  std::vector<size_t> buffers;
  if (const auto* launch = std::get_if<LinkedProgram::Launch>(&step)) {
    for (const Program::Argument& argument : launch->arguments) buffers.push_back(argument.buffer);
    if (launch->scratch) buffers.push_back(*launch->scratch);
  }
  return buffers;
}

Block covering(const Block& a, const Block& b) {
  return {std::max(a.bytes, b.bytes), std::min(a.first, b.first), std::max(a.last, b.last)};
}

// The steps of a loop that ends in the jump at `step`.
std::optional<Block> loop_ending_at(const LinkedProgram& program, size_t step) {
  const auto* jump = std::get_if<LinkedProgram::Jump>(&program.steps[step]);
  if (jump == nullptr || jump->distance > 0) return std::nullopt;
  return Block{0, step + jump->distance, step};
}

// For each step, the innermost loop around it. For the jump that ends a loop, it is the next one.
std::vector<std::optional<Block>> enclosing_loops(const LinkedProgram& program) {
  std::vector<std::optional<Block>> loops(program.steps.size());
  std::vector<Block> open;
  for (size_t step = loops.size(); step-- > 0;) {
    while (!open.empty() && open.back().first > step) open.pop_back();
    if (!open.empty()) loops[step] = open.back();
    if (const std::optional<Block> loop = loop_ending_at(program, step)) open.push_back(*loop);
  }
  return loops;
}

// What enters a loop, leaves it or is carried through it is live for the whole of it. Two buffers
// that swap may each be in the other's memory.
void extend_over_loops(const LinkedProgram& program, std::vector<std::optional<Block>>& blocks) {
  const std::vector<std::optional<Block>> loops = enclosing_loops(program);
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (const auto* swap = std::get_if<LinkedProgram::Swap>(&program.steps[step])) {
      blocks[swap->first] = blocks[swap->second] =
          covering(loops[step].value(), covering(*blocks[swap->first], *blocks[swap->second]));
    }
  }
  for (std::optional<Block>& block : blocks) {
    if (!block) continue;
    for (const size_t end : {block->first, block->last}) {
      for (std::optional<Block> loop = loops[end]; loop; loop = loops[loop->last]) {
        if (block->first >= loop->first && block->last <= loop->last) break;
        block = covering(*block, *loop);
      }
    }
  }
}

// Each buffer is live from the first step that uses it to the last. An unused one has no block.
std::vector<std::optional<Block>> lifetimes(const LinkedProgram& program) {
  std::vector<std::optional<Block>> blocks(program.buffers.size());
  for (size_t step = 0; step < program.steps.size(); ++step) {
    for (const size_t buffer : buffers_of(program.steps[step])) {
      blocks[buffer] = {program.buffers[buffer].bytes.bounds().max,
                        blocks[buffer] ? blocks[buffer]->first : step, step};
    }
  }
  extend_over_loops(program, blocks);
  return blocks;
}

void check_size(const LinkedProgram& program, const LinkedProgram::Buffer& buffer,
                const Block& block) {
  const std::string& origin =
      std::visit([](const auto& step) -> const std::string& { return step.origin; },
                 program.steps[block.first]);
  const char* fix = buffer.bytes.is_constant() ? "smaller shapes" : "lower bounds for the dims";
  if (block.bytes > kLargestBuffer) {
    fail(
        "a tensor of the node '{}' takes {} bytes, which can be more than any memory holds. Give "
        "the model {}",
        origin, to_string(buffer.bytes), fix);
  }
  const int64_t limit = limits_of(program, buffer.memory).largest_allocation;
  if (block.bytes <= limit) return;
  fail(
      "a tensor of the node '{}' takes {} bytes, but target {} allows {} in one allocation. Pin "
      "the node to another target, give the model {}, or raise max-allocation if the device "
      "allows it",
      origin, block.bytes, program.targets[buffer.memory].name, limit, fix);
}

}  // namespace

MemoryLimits memory_limits(const Target& target) {
  if (target.is_on_host()) return {.alignment = kHostAlignment};
  MemoryLimits limits;
  limits.alignment = target.get("alignment", kDeviceAlignment);
  limits.largest_allocation = target.get("max-allocation", limits.largest_allocation);
  limits.sliceable = target.get("sliceable", limits.sliceable);
  if (limits.alignment < 1 || limits.alignment > kLargestBuffer || limits.largest_allocation < 1) {
    fail("target {} needs a positive alignment and max-allocation, not {} and {}", target.name,
         limits.alignment, limits.largest_allocation);
  }
  return limits;
}

BufferAssignment assign_buffers(const LinkedProgram& program) {
  const std::vector<std::optional<Block>> blocks = lifetimes(program);
  BufferAssignment result;
  result.positions.resize(program.buffers.size());

  std::map<Memory, std::vector<size_t>> temporaries;
  int64_t temporary_bytes = 0;
  for (size_t index = 0; index < program.buffers.size(); ++index) {
    if (!blocks[index]) continue;
    const LinkedProgram::Buffer& buffer = program.buffers[index];
    check_size(program, buffer, *blocks[index]);
    if (buffer.role == Role::Temporary) {
      temporaries[buffer.memory].push_back(index);
      temporary_bytes += blocks[index]->bytes + limits_of(program, buffer.memory).alignment;
      if (temporary_bytes > kMostTemporaryBytes) {
        fail(
            "the model's intermediate tensors take over {} bytes in all. Give it smaller shapes, "
            "or lower bounds for the dims",
            kMostTemporaryBytes);
      }
    } else {
      result.positions[index] = {result.allocations.size(), 0};
      result.allocations.push_back(
          {buffer.role, buffer.index, blocks[index]->bytes, buffer.memory});
    }
  }

  std::vector<Block> workspace;
  for (const auto& [memory, buffers] : temporaries) {
    for (const size_t index : buffers) workspace.push_back(*blocks[index]);
    const Packing packing =
        pack(std::span(workspace).last(buffers.size()), limits_of(program, memory));
    for (size_t i = 0; i < buffers.size(); ++i) {
      const auto [allocation, offset] = packing.positions[i];
      result.positions[buffers[i]] = {result.allocations.size() + allocation, offset};
    }
    for (const int64_t bytes : packing.allocation_bytes) {
      result.allocations.push_back({.bytes = bytes, .memory = memory});
    }
    result.workspace_bytes += packing.total_bytes();
  }
  result.workspace_lower_bound_bytes = peak_live_bytes(workspace);
  return result;
}

}  // namespace tenon::driver
