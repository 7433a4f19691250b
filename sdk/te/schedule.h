// Schedules: the loops in which tensor expressions are computed. docs/users/kernels.md is the
// manual.
//
// No schedule changes a result, other than by reordering a reduction. One that would is refused
// with an Error, by the primitive or, if that depends on the whole, by `call` and `graph_of`.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "tenon/ir/graph.h"
#include "tenon/ir/te/expression.h"

namespace tenon::te {

struct StageState;
struct ScheduleState;

enum class ThreadAxis : uint8_t { BlockX, BlockY, BlockZ, ThreadX, ThreadY, ThreadZ };
// Where a stage is kept once it is computed at another's loop. Only a GPU tells them apart.
enum class Memory : uint8_t { Local, Shared };

// A target's intrinsic or an external function, and the block that it computes from placeholders.
// If that is a reduction, the function combines it with what the result holds already.
struct Intrinsic {
  std::string function;
  Tensor result;
  std::vector<Tensor> inputs;
};

// The loops of one computed tensor. They start as its axes, and then those that it reduces over.
class Stage {
 public:
  explicit Stage(std::shared_ptr<StageState> state) : state_(std::move(state)) {}

  std::vector<Axis> axes() const;
  std::vector<Axis> reduce_axes() const;

  // These give the outer loop and the inner. The factor need not divide the extent.
  std::pair<Axis, Axis> split(const Axis& loop, int64_t factor) const;
  std::pair<Axis, Axis> split_into(const Axis& loop, int64_t parts) const;
  // The loops must be adjacent.
  Axis fuse(const std::vector<Axis>& loops) const;
  // Permutes these loops among the positions that they occupy. Other loops stay where they are.
  void reorder(const std::vector<Axis>& loops) const;
  // Gives the outer x, the outer y, the inner x and the inner y, and orders them so.
  std::array<Axis, 4> tile(const Axis& x, const Axis& y, int64_t x_factor, int64_t y_factor) const;

  void vectorize(const Axis& loop) const;
  void unroll(const Axis& loop) const;
  // Shares this loop, and those around it, among a CPU's threads.
  void parallel(const Axis& loop) const;
  void bind(const Axis& loop, ThreadAxis axis) const;
  // Hands this loop and those inside it to the function, wherever they make a whole block.
  void tensorize(const Axis& loop, const Intrinsic& intrinsic) const;

  // Without one of these, a stage is a kernel of its own.
  // Computes, in each iteration of the loop, the elements that the iteration reads.
  void compute_at(const Stage& parent, const Axis& loop) const;
  // Computes each element where it is read.
  void compute_inline() const;

 private:
  std::shared_ptr<StageState> state_;
};

// A handle: its copies are the same schedule.
class Schedule {
 public:
  explicit Schedule(const std::vector<Tensor>& outputs);

  Stage operator[](const Tensor& tensor) const;

  // Each of these adds a stage, and gives its tensor.
  // A copy of `tensor`, which `readers` then read in its place.
  Tensor cache_read(const Tensor& tensor, Memory memory, const std::vector<Tensor>& readers) const;
  // The new stage does the computation, and `tensor` becomes a copy of its result.
  Tensor cache_write(const Tensor& tensor, Memory memory) const;
  // The new stage holds a partial result for each iteration of a reduction loop, along a new axis
  // at `position`. `tensor` then reduces that axis.
  Tensor rfactor(const Tensor& tensor, const Axis& loop, int64_t position = 0) const;

  const ScheduleState& state() const { return *state_; }

 private:
  std::shared_ptr<ScheduleState> state_;
};

// Adds the kernels to a graph, with an operand of the same type for each placeholder. It gives the
// schedule's outputs, which an `op.` hook can answer with.
std::vector<Value> call(const Schedule& schedule, Graph& graph,
                        const std::vector<std::pair<Tensor, Value>>& operands);

// The kernels as a model. Of the arguments, placeholders are its inputs and the rest its outputs.
Graph graph_of(const Schedule& schedule, const std::vector<Tensor>& arguments);

}  // namespace tenon::te
