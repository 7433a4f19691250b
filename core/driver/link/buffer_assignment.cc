#include "tenon/driver/buffer_assignment.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tenon::driver {
namespace {

using Role = Program::Buffer::Role;

constexpr int64_t kHostAlignment = 64;
constexpr int64_t kDeviceAlignment = 256;
constexpr int64_t kLargestAlignment = int64_t{1} << 30;
// No processor addresses more.
constexpr int64_t kLargestBuffer = int64_t{1} << 47;
// For all temporaries together, so that no address in a workspace overflows.
constexpr int64_t kMostTemporaryBytes = int64_t{1} << 58;

// The strictest of those of the targets that share it.
MemoryLimits limits_of(const LinkedProgram& program, Memory memory) {
  if (memory == kHostMemory) return {.alignment = kHostAlignment};
  MemoryLimits limits = memory_limits(program.targets[memory]);
  for (size_t i = 0; i < program.targets.size(); ++i) {
    if (program.memories[i] != memory) continue;
    const MemoryLimits own = memory_limits(program.targets[i]);
    limits.alignment = std::lcm(limits.alignment, own.alignment);
    limits.largest_allocation = std::min(limits.largest_allocation, own.largest_allocation);
    limits.sliceable = limits.sliceable && own.sliceable;
  }
  return limits;
}

Block covering(const Block& a, const Block& b) {
  return {std::max(a.bytes, b.bytes), std::min(a.first, b.first), std::max(a.last, b.last)};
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
    for_each_buffer(program.steps[step], [&](size_t buffer) {
      blocks[buffer] = {std::max<int64_t>(program.buffers[buffer].bytes.typical(), 0),
                        blocks[buffer] ? blocks[buffer]->first : step, step};
    });
  }
  extend_over_loops(program, blocks);
  return blocks;
}

// Two buffers that swap are both open if one is.
std::vector<bool> open_buffers(const LinkedProgram& program) {
  std::vector<bool> is_open;
  for (const LinkedProgram::Buffer& buffer : program.buffers)
    is_open.push_back(buffer.bytes.is_open());
  for (const LinkedProgram::Step& step : program.steps) {
    if (const auto* swap = std::get_if<LinkedProgram::Swap>(&step))
      is_open[swap->first] = is_open[swap->second] = is_open[swap->first] || is_open[swap->second];
  }
  return is_open;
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
  if (limits.alignment < 1 || limits.alignment > kLargestAlignment ||
      limits.largest_allocation < 1) {
    fail("target {} needs a positive alignment and max-allocation, not {} and {}", target.name,
         limits.alignment, limits.largest_allocation);
  }
  return limits;
}

BufferAssignment assign_buffers(const LinkedProgram& program) {
  const std::vector<std::optional<Block>> blocks = lifetimes(program);
  BufferAssignment result;
  result.positions.resize(program.buffers.size());
  for (const LinkedProgram::State& state : program.states) {
    for (const size_t index : std::set{state.current, state.next}) {
      const LinkedProgram::Buffer& buffer = program.buffers[index];
      result.positions[index] = {result.allocations.size(), 0};
      result.allocations.push_back(
          {.bytes = buffer.bytes.bounds().max, .memory = buffer.memory, .is_state = true});
    }
  }

  const std::vector<bool> is_open = open_buffers(program);
  std::map<std::pair<Memory, bool>, std::vector<size_t>> temporaries;
  int64_t temporary_bytes = 0;
  for (size_t index = 0; index < program.buffers.size(); ++index) {
    if (!blocks[index]) continue;
    const LinkedProgram::Buffer& buffer = program.buffers[index];
    if (!is_open[index]) check_size(program, buffer, *blocks[index]);
    if (result.positions[index]) continue;
    if (buffer.role == Role::Temporary) {
      temporaries[{buffer.memory, is_open[index]}].push_back(index);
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
  for (const auto& [kind, buffers] : temporaries) {
    const auto [memory, grows] = kind;
    for (const size_t index : buffers) workspace.push_back(*blocks[index]);
    const std::span<Block> own = std::span(workspace).last(buffers.size());
    // What is empty at the typical sizes needs a place too.
    for (Block& block : own) block.bytes = std::max<int64_t>(block.bytes, grows ? 1 : 0);
    const MemoryPlan plan =
        plan_memory(own, grows ? MemoryLimits{.sliceable = false} : limits_of(program, memory));
    for (size_t i = 0; i < buffers.size(); ++i) {
      const auto [allocation, offset] = plan.positions[i];
      result.positions[buffers[i]] = {result.allocations.size() + allocation, offset};
    }
    for (const int64_t bytes : plan.allocation_bytes) {
      result.allocations.push_back({.bytes = bytes, .memory = memory, .grows = grows});
    }
    result.workspace_bytes += plan.total_bytes();
  }
  result.workspace_lower_bound_bytes = peak_live_bytes(workspace);
  return result;
}

}  // namespace tenon::driver
