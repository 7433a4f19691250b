// Bounds inference: for one kind of device, the loop at which each stage is computed, the block of
// elements that the stage computes there, and how each of its loops runs.
#pragma once

#include <deque>

#include "tenon/ir/te/stage.h"

namespace tenon::te {

// The three forms of a CustomKernel.
enum class Form : uint8_t { Definition, Cpu, Gpu };

struct Nest;

struct PlannedLoop {
  enum class Role : uint8_t {
    Serial,
    Unrolled,
    Vector,
    Task,    // Each iteration is a CPU task, or a GPU workgroup.
    Thread,  // Each iteration is a thread index along one axis of a workgroup.
    Spread,  // The nest's loops of this role are fused, and distributed over a GPU's threads.
  };

  Axis variable;
  Role role = Role::Serial;
  ThreadAxis axis = ThreadAxis::BlockX;
  // The nests that are computed at the start of each iteration, in this order.
  std::vector<const Nest*> attached;
};

struct ElementRead {
  Tensor tensor;
  Index index;
};

// The loops of a stage that is not inlined.
struct Nest {
  const StageState* stage = nullptr;
  // The nest that computes the kernel's result. A root points to itself.
  const Nest* root = nullptr;
  // The nest, and the index of its loop, at which this nest is computed. A root has no parent.
  Nest* parent = nullptr;
  size_t parent_loop = 0;
  bool is_shared = false;

  // The block that the nest computes and stores, which may reach beyond the tensor. The origin uses
  // the variables of the enclosing loops. Only a root's sizes may be symbolic.
  Index origin;
  Shape sizes;

  std::vector<PlannedLoop> loops;
  // The index of the outermost loop that an intrinsic replaces.
  std::optional<size_t> block_start;
  // The definition's axes in terms of the loop variables. They index the whole tensor, whereas
  // Unfolded::axes index the block.
  Bindings axes;
  // An iteration with a negative guard is outside the block, the tensor or the reduction.
  Shape guards;
  Shape reduce_guards;
  // The reads of tensors in memory, including the reads that inlined stages make.
  std::vector<ElementRead> reads;
};

// Producers come before their consumers. A schedule that cannot be followed is an error.
std::deque<Nest> plan(const ScheduleState& schedule, Form form);

}  // namespace tenon::te
