// Takes a product's operands through shared memory, a pair of tiles for each step along the depth.
#pragma once

#include "tenon/sdk/gpu/tile_copy.h"

namespace tenon::sdk::gpu {

// Shared memory has a stage for the step that is being read, and for each of the next few, which
// are on their way.
class TilePipeline {
 public:
  struct Operand {
    Matrix matrix;
    // In the first stage, where the right one follows the left.
    SharedTile tile;
    Dim first_line;
  };
  // The words that a thread holds of the two operands.
  using Pending = std::array<TileCopy::Words, 2>;

  // Starts the first steps. One stage will do for one step.
  TilePipeline(Workgroups& groups, const Operand& left, const Operand& right, int64_t stages,
               Dim first_k, Dim steps);

  const Dim& steps() const { return steps_; }
  SharedTile left(const Dim& step) const { return left_.tile.shifted(shift(step)); }
  SharedTile right(const Dim& step) const { return right_.tile.shifted(shift(step)); }

  // The whole loop, drained. The four below are for a template that writes its own.
  void for_each_step(
      const std::function<void(const SharedTile& left, const SharedTile& right)>& use) const;

  // Waits for the next step's tiles, and for all threads to be done with the last step's.
  void await() const;
  // Once `step` has been awaited, these two fill the stage of the step before it.
  Pending start_refill(const Dim& step) const;
  void finish_refill(const Dim& step, const Pending& pending) const;
  // Must follow the last step. After it and a barrier, the stages' memory is free.
  void drain() const;

 private:
  int64_t steps_ahead() const { return refills_ ? stages_ - 1 : stages_; }
  Dim shift(const Dim& step) const;
  Pending start(const Dim& step) const;
  void finish(const Dim& step, const Pending& pending) const;

  Workgroups& groups_;
  Operand left_;
  Operand right_;
  TileCopy left_copy_;
  TileCopy right_copy_;
  int64_t stages_;
  Dim first_k_;
  Dim steps_;
  // Whether there are more steps than stages.
  bool refills_;
};

}  // namespace tenon::sdk::gpu
