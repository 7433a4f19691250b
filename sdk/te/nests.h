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
  // Of the loops that are open, and of those that are tasks or threads.
  Bindings variables;

  // On a GPU: the workgroup's size along its axes, and the thread's place in the whole.
  Ints workgroup{1, 1, 1};
  Dim thread;

  int64_t threads() const { return workgroup[0] * workgroup[1] * workgroup[2]; }
};

// The nest's loops of one role. Those bound to an earlier axis come later, and so vary faster.
std::vector<Axis> loops_with_role(const Nest& nest, PlannedLoop::Role role);
Dim iteration_count(const std::vector<Axis>& loops);
// Gives the loops the values that they have in one of their iterations.
void enter_iteration(KernelFrame& frame, const std::vector<Axis>& loops, const Dim& iteration);

// Writes a root, whose tasks have been entered, and all that is attached to it. On a GPU, `group`
// is the workgroup's place.
void write_nest(KernelFrame& frame, const Nest& nest, const Dim& group = 0);

}  // namespace tenon::te
