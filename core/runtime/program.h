// Questions about a verified program, and its verification.
#pragma once

#include <span>
#include <vector>

#include "tenon/abi/artifact_format.h"
#include "tenon/abi/dtype.h"
#include "tenon/abi/execution.h"
#include "tenon/runtime/dims.h"

namespace tenon::runtime {

// In place of a target's index.
inline constexpr int32_t kHost = -1;

// The greatest number of a run too.
inline constexpr int64_t kGreatestSeed = INT32_MAX;

inline DType dtype_of(const artifact::TensorT& tensor) { return find_dtype(tensor.dtype).value(); }

// The shape for which a caller gives memory.
inline const std::vector<uint32_t>& room_of(const artifact::TensorT& tensor) {
  return tensor.largest_shape.empty() ? tensor.shape : tensor.largest_shape;
}

// Whether a step delivers the output, since no caller can know its size beforehand.
bool is_delivered(const artifact::ProgramT& program, const artifact::TensorT& output);

inline const artifact::AllocationT& allocation_of(const artifact::ProgramT& program,
                                                  uint32_t slice) {
  return *program.allocations[program.slices[slice].allocation()];
}

// The target whose device holds the slice, or kHost.
inline int32_t location(const artifact::ProgramT& program, uint32_t slice) {
  return allocation_of(program, slice).target;
}

// The target whose device holds what this one works on, or kHost.
inline int32_t memory_of(const artifact::ProgramT& program, int32_t target) {
  if (target == kHost || program.targets[target]->device == TENON_HOST_DEVICE) return kHost;
  return program.targets[target]->shares != -1 ? program.targets[target]->shares : target;
}

// The target that does the step's work; kHost where the executor does it.
int32_t performer(const artifact::ProgramT& program, const artifact::StepT& step);

// The slices that a step reads and writes, but for its scratch.
std::vector<artifact::Argument> accesses(const artifact::StepT& step);

// Whether the program has code or memory for a target. One that it lists but does not use need not
// be on the machine.
bool uses_target(const artifact::ProgramT& program, size_t target);

// Checks every index and offset, and each rule that artifact.fbs states.
void verify_program(const artifact::ProgramT& program, const artifact::ArtifactT& artifact);

void verify_fit(int64_t bytes, uint64_t offset, uint64_t room);

}  // namespace tenon::runtime
