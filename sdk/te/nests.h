// Writes the loops of planned nests.
#pragma once

#include "tenon/ir/te/elements.h"
#include "tenon/ir/te/plan.h"

namespace tenon::te {

// 0 for ThreadX, and so on.
inline size_t thread_dimension(ThreadAxis axis) {
  return static_cast<size_t>(axis) - static_cast<size_t>(ThreadAxis::ThreadX);
}

// What the nests of one kernel share as they are written.
struct KernelFrame {
  // The block of a tensor that a buffer holds.
  struct Block {
    loop::BufferId buffer = 0;
    Index origin;
    Shape sizes;
  };

  loop::Builder& builder;
  const ScheduleState& schedule;
  Form form;
  std::map<Tensor, Block> blocks;
  // The values of the loop variables: those of open loops, and of task and thread loops.
  Bindings variables;

  // On a GPU: the workgroup's size along its axes, and the thread's flat index in it.
  Ints workgroup{1, 1, 1};
  Dim thread;

  int64_t threads() const { return workgroup[0] * workgroup[1] * workgroup[2]; }
};

// The nest's loops of one role. A loop bound to x comes after one bound to y, so x varies fastest.
std::vector<Axis> loops_with_role(const Nest& nest, PlannedLoop::Role role);
Dim iteration_count(const std::vector<Axis>& loops);
// Binds the loops' variables to their values in one iteration of the fused loops.
void enter_iteration(KernelFrame& frame, const std::vector<Axis>& loops, const Dim& iteration);

// Writes a root nest and the nests attached to it. The caller has bound the root's task loops. On a
// GPU, `group` is the workgroup's index.
void write_nest(KernelFrame& frame, const Nest& nest, const Dim& group = 0);

}  // namespace tenon::te
