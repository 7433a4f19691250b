// Where each stage is computed, which of its elements, and how its loops run on one kind of device.
#pragma once

#include <deque>

#include "tenon/ir/te/stage.h"

namespace tenon::te {

// Those of a CustomKernel.
enum class Form : uint8_t { Definition, Cpu, Gpu };

struct Nest;

struct PlannedLoop {
  enum class Role : uint8_t {
    Serial,
    Unrolled,
    Vector,
    Task,    // An iteration for each task of a CPU, or workgroup of a GPU.
    Thread,  // An iteration for each place along one axis of a workgroup.
    Spread,  // The nest's loops of this role are fused, and dealt out to a GPU's threads.
  };

  Axis variable;
  Role role = Role::Serial;
  ThreadAxis axis = ThreadAxis::BlockX;
  // Computed at the start of each iteration, in this order.
  std::vector<const Nest*> attached;
};

struct ElementRead {
  Tensor tensor;
  Index index;
};

// The loops of a stage that is not inlined.
struct Nest {
  const StageState* stage = nullptr;
  // The nest of its kernel's result, which may be itself.
  const Nest* root = nullptr;
  // Unless it is a root: the nest, and the place of the loop in it, at which it is computed.
  Nest* parent = nullptr;
  size_t parent_loop = 0;
  bool is_shared = false;

  // The block that it computes and stores. The origin uses the variables of the loops around it,
  // and the block may reach beyond the tensor. The sizes are constant, but for a root.
  Index origin;
  Shape sizes;

  std::vector<PlannedLoop> loops;
  // The first of the loops that an intrinsic takes.
  std::optional<size_t> block_start;
  // As Unfolded has them, but from the tensor's corner.
  Bindings axes;
  Shape guards;
  Shape reduce_guards;
  // Of tensors in memory, with the inlined ones seen through.
  std::vector<ElementRead> reads;
};

// Each after those that it reads. A schedule that cannot be followed is an error.
std::deque<Nest> plan(const ScheduleState& schedule, Form form);

}  // namespace tenon::te
