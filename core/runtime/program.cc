#include "tenon/runtime/program.h"

#include <algorithm>

#include "tenon/abi/error.h"

namespace tenon::runtime {
namespace {

using artifact::AllocationKind;
using artifact::DimOp;
using artifact::ProgramT;

template <typename Item>
const Item& at(const std::vector<Item>& items, int64_t index, const char* what) {
  if (index < 0 || index >= std::ssize(items)) {
    fail("it refers to {} {}, but has {}", what, index, items.size());
  }
  return items[index];
}

void verify_dims(const ProgramT& program) {
  for (const auto& dim : program.dims) {
    int64_t depth = 0;
    for (const artifact::DimInstruction& instruction : dim->code) {
      const DimOp op = instruction.op();
      if (op < DimOp::MIN || op > DimOp::MAX) fail("a dim has an unknown operation");
      if (op == DimOp::Symbol) at(program.symbols, instruction.operand(), "symbol");
      depth += op == DimOp::Constant || op == DimOp::Symbol ? 1 : -1;
      if (depth < 1) fail("a dim lacks an operand");
    }
    if (depth != 1) fail("a dim has {} values", depth);
  }
}

void verify_tensor(const ProgramT& program, const artifact::TensorT& tensor) {
  if (!find_dtype(tensor.dtype)) fail("'{}' has the unknown type '{}'", tensor.name, tensor.dtype);
  for (const uint32_t dim : tensor.shape) at(program.dims, dim, "dim");
  for (const uint32_t dim : tensor.largest_shape) at(program.dims, dim, "dim");
  if (room_of(tensor).size() != tensor.shape.size()) fail("'{}' has two ranks", tensor.name);
}

void verify_signature(const ProgramT& program) {
  std::vector<bool> is_bound(program.symbols.size());
  for (const auto& output : program.outputs) verify_tensor(program, *output);
  for (const auto& input : program.inputs) {
    verify_tensor(program, *input);
    for (const uint32_t dim : input->shape) {
      if (const auto multiple = as_multiple(*program.dims[dim])) is_bound[multiple->symbol] = true;
    }
  }
  if (program.length != -1) {
    if (at(program.symbols, program.length, "symbol")->min != 0) fail("a state cannot be empty");
    at(program.dims, program.next_length, "dim");
    is_bound[program.length] = true;
  }
  for (const int32_t symbol : {program.seed, program.run}) {
    if (symbol == -1) continue;
    const artifact::SymbolT& range = *at(program.symbols, symbol, "symbol");
    if (range.min != 0 || range.max != kGreatestSeed) fail("a seed has another range");
    is_bound[symbol] = true;
  }
  for (const auto& step : program.prologue) {
    if (!step->action.AsSetDims() && !step->action.AsCheck()) fail("the prologue does work");
    for (const uint32_t symbol : symbols_set_by(*step)) {
      const std::string& name = at(program.symbols, symbol, "symbol")->name;
      if (is_bound[symbol]) fail("dim '{}' is set twice", name);
      is_bound[symbol] = true;
    }
  }
  const std::vector<bool> is_given = is_bound;
  for (const auto& step : program.steps) {
    for (const uint32_t symbol : symbols_set_by(*step)) {
      const std::string& name = at(program.symbols, symbol, "symbol")->name;
      if (is_given[symbol]) fail("a step sets dim '{}', which an input binds", name);
      is_bound[symbol] = true;
    }
  }
  for (size_t i = 0; i < program.symbols.size(); ++i) {
    const artifact::SymbolT& symbol = *program.symbols[i];
    if (symbol.min < 0 || symbol.min > symbol.max) fail("dim '{}' has no valid range", symbol.name);
    if (symbol.sample != -1 && (symbol.sample < symbol.min || symbol.sample > symbol.max))
      fail("dim '{}' has a sample outside its range", symbol.name);
    if (!is_bound[i] && symbol.min != symbol.max) fail("no input binds dim '{}'", symbol.name);
  }
}

void verify_allocation(const ProgramT& program, const artifact::ArtifactT& artifact,
                       const artifact::AllocationT& allocation) {
  if (allocation.bytes > INT64_MAX) fail("an allocation has {} bytes", allocation.bytes);
  const bool is_on_device = allocation.target != kHost;
  if (is_on_device) at(program.targets, allocation.target, "target");
  if (memory_of(program, allocation.target) != allocation.target) {
    fail("an allocation is on a target that has no memory of its own");
  }
  if (allocation.grows && allocation.kind != AllocationKind::Workspace)
    fail("an allocation grows that is no workspace");
  switch (allocation.kind) {
    case AllocationKind::Input:
    case AllocationKind::Output:
      at(allocation.kind == AllocationKind::Input ? program.inputs : program.outputs,
         allocation.index, "input or output");
      if (is_on_device) fail("an input or output is not on the host");
      return;
    case AllocationKind::Constant:
      if (at(artifact.blobs, allocation.index, "blob").bytes() != allocation.bytes) {
        fail("a constant and its blob differ in size");
      }
      return;
    case AllocationKind::Workspace:
    case AllocationKind::State: return;
  }
  fail("an allocation is of an unknown kind");
}

void verify_scratch(const ProgramT& program, int32_t scratch) {
  const artifact::Slice& slice = at(program.slices, scratch, "slice");
  const artifact::AllocationT& allocation = *program.allocations[slice.allocation()];
  if (allocation.kind != AllocationKind::Workspace || allocation.target != kHost ||
      allocation.grows || slice.offset() % artifact::kAlignment != 0 ||
      !as_constant(*program.dims[slice.bytes()])) {
    fail("a step's scratch is not a fixed, aligned slice of the host's workspace");
  }
}

void verify_launch(const ProgramT& program, const artifact::LaunchT& launch) {
  const auto target = static_cast<int32_t>(at(program.modules, launch.module_, "module")->target);
  for (const artifact::Argument& argument : launch.arguments) {
    if (location(program, argument.slice()) != memory_of(program, target)) {
      fail("a launch uses memory that is not its target's");
    }
  }
  if (launch.grid.size() > 3) fail("a grid has {} sizes", launch.grid.size());
  for (const uint32_t dim : launch.grid) at(program.dims, dim, "dim");
  for (const uint32_t dim : launch.scalars) at(program.dims, dim, "dim");
  if (launch.scratch != -1) verify_scratch(program, launch.scratch);
}

void verify_swap(const ProgramT& program, uint32_t first, uint32_t second, AllocationKind kind) {
  for (const uint32_t slice : {first, second}) {
    const artifact::AllocationT& allocation =
        *program.allocations[at(program.slices, slice, "slice").allocation()];
    if (allocation.kind != kind || allocation.target != location(program, first)) {
      fail("a swap's slices are not in the workspace or the state of one device");
    }
  }
}

void verify_step(const ProgramT& program, const artifact::StepT& step, int64_t position) {
  for (const artifact::Argument& access : accesses(step)) {
    const artifact::Slice& slice = at(program.slices, access.slice(), "slice");
    const AllocationKind kind = program.allocations[slice.allocation()]->kind;
    if (access.written() && (kind == AllocationKind::Input || kind == AllocationKind::Constant)) {
      fail("a step writes to an input or a constant");
    }
  }
  if (step.flops != -1) at(program.dims, step.flops, "dim");
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) {
    verify_launch(program, *launch);
  } else if (const artifact::CopyT* copy = step.action.AsCopy()) {
    const int32_t from = location(program, copy->source);
    const int32_t to = location(program, copy->destination);
    if (from != kHost && to != kHost && from != to) fail("a copy joins two devices");
    if (copy->offset != -1) at(program.dims, copy->offset, "dim");
  } else if (const artifact::ReadDimT* read = step.action.AsReadDim()) {
    if (as_constant(*program.dims[program.slices[read->source].bytes()]) != sizeof(int64_t)) {
      fail("a dim is read from what is no int64");
    }
  } else if (const artifact::WriteDimT* write = step.action.AsWriteDim()) {
    at(program.dims, write->value, "dim");
    if (as_constant(*program.dims[program.slices[write->destination].bytes()]) != sizeof(int64_t) ||
        location(program, write->destination) != kHost) {
      fail("a dim is written to what is no int64 on the host");
    }
  } else if (const artifact::SetDimsT* set = step.action.AsSetDims()) {
    if (set->symbols.size() != set->values.size()) fail("a step lacks one value for each symbol");
    for (const uint32_t dim : set->values) at(program.dims, dim, "dim");
  } else if (const artifact::JumpT* jump = step.action.AsJump()) {
    at(program.dims, jump->condition, "dim");
    const int64_t next = position + jump->distance;
    if (next != std::ssize(program.steps)) at(program.steps, next, "step");
  } else if (const artifact::SwapT* swap = step.action.AsSwap()) {
    verify_swap(program, swap->first, swap->second, AllocationKind::Workspace);
  } else if (const artifact::CheckT* check = step.action.AsCheck()) {
    at(program.dims, check->holds, "dim");
    for (const uint32_t dim : check->shown) at(program.dims, dim, "dim");
  } else if (const artifact::DeliverT* deliver = step.action.AsDeliver()) {
    if (!is_delivered(program, *at(program.outputs, deliver->output, "output")))
      fail("a step delivers an output of a known size");
  } else {
    fail("a step is of an unknown kind");
  }
}

// At the sample sizes. A run checks again as it goes, which is all that a late or open size gets.
void verify_extents(const ProgramT& program) {
  const DimValues dims(program);
  const auto is_planned = [&](uint32_t dim) {
    return !dims.is_late(dim) && !is_open(program, dim);
  };
  for (const artifact::Slice& slice : program.slices) {
    const artifact::AllocationT& allocation = *program.allocations[slice.allocation()];
    if (allocation.grows && slice.offset() != 0)
      fail("a slice does not start a growing allocation");
    if (allocation.grows || !is_planned(slice.bytes())) continue;
    verify_fit(std::max<int64_t>(dims[slice.bytes()], 0), slice.offset(), allocation.bytes);
  }
  for (const auto& step : program.steps) {
    const artifact::CopyT* copy = step->action.AsCopy();
    if (copy == nullptr || copy->offset != -1) continue;
    const uint32_t from = program.slices[copy->source].bytes();
    const uint32_t to = program.slices[copy->destination].bytes();
    if (is_planned(from) && is_planned(to) && dims[from] != dims[to])
      fail("the ends of a copy differ in size");
  }
}

}  // namespace

bool is_delivered(const ProgramT& program, const artifact::TensorT& output) {
  return std::ranges::any_of(output.largest_shape,
                             [&](uint32_t dim) { return as_constant(*program.dims[dim]) == -1; });
}

int32_t performer(const ProgramT& program, const artifact::StepT& step) {
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) {
    return static_cast<int32_t>(program.modules[launch->module_]->target);
  }
  const artifact::CopyT* copy = step.action.AsCopy();
  if (copy == nullptr) return kHost;
  return std::max(location(program, copy->source), location(program, copy->destination));
}

std::vector<artifact::Argument> accesses(const artifact::StepT& step) {
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) return launch->arguments;
  if (const artifact::CopyT* copy = step.action.AsCopy()) {
    return {{copy->source, false}, {copy->destination, true}};
  }
  if (const artifact::ReadDimT* read = step.action.AsReadDim()) return {{read->source, false}};
  if (const artifact::WriteDimT* write = step.action.AsWriteDim())
    return {{write->destination, true}};
  if (const artifact::DeliverT* deliver = step.action.AsDeliver())
    return {{deliver->source, false}};
  if (const artifact::SwapT* swap = step.action.AsSwap()) {
    return {{swap->first, true}, {swap->second, true}};
  }
  return {};
}

bool uses_target(const ProgramT& program, size_t target) {
  const auto is_its = [&](const auto& item) { return std::cmp_equal(item->target, target); };
  const auto runs_on_it = [&](const auto& module) {
    return is_its(module) || std::cmp_equal(program.targets[module->target]->shares, target);
  };
  return std::ranges::any_of(program.modules, runs_on_it) ||
         std::ranges::any_of(program.allocations, is_its);
}

void verify_program(const ProgramT& program, const artifact::ArtifactT& artifact) {
  verify_dims(program);
  verify_signature(program);
  for (const auto& target : program.targets) {
    if (target->shares == -1) continue;
    const artifact::TargetT& owner = *at(program.targets, target->shares, "target");
    if (owner.shares != -1 || owner.device != target->device)
      fail("a target shares a device that is not its kind");
  }
  for (const auto& module : program.modules) {
    at(program.targets, module->target, "target");
    at(artifact.blobs, module->payload, "blob");
  }
  for (const auto& allocation : program.allocations)
    verify_allocation(program, artifact, *allocation);
  for (const artifact::Slice& slice : program.slices) {
    at(program.allocations, slice.allocation(), "allocation");
    at(program.dims, slice.bytes(), "dim");
  }
  for (const auto& step : program.prologue) verify_step(program, *step, 0);
  for (int64_t i = 0; i < std::ssize(program.steps); ++i)
    verify_step(program, *program.steps[i], i);
  for (const auto& state : program.states) {
    if (!state->tensor) fail("a state has no tensor");
    verify_tensor(program, *state->tensor);
    verify_swap(program, state->current, state->next, AllocationKind::State);
  }
  verify_extents(program);
}

void verify_fit(int64_t bytes, uint64_t offset, uint64_t room) {
  if (bytes < 0 || offset > room || std::cmp_greater(bytes, room - offset)) {
    fail("a buffer of {} bytes at offset {} does not fit in {} bytes", bytes, offset, room);
  }
}

}  // namespace tenon::runtime
