#include "tenon/sdk/gpu/tile_pipeline.h"

namespace tenon::sdk::gpu {

TilePipeline::TilePipeline(Workgroups& groups, const Operand& left, const Operand& right,
                           int64_t stages, Dim first_k, Dim steps)
    : groups_(groups),
      left_(left),
      right_(right),
      left_copy_(groups, left.matrix, left.tile),
      right_copy_(groups, right.matrix, right.tile),
      stages_(stages),
      first_k_(std::move(first_k)),
      steps_(std::move(steps)),
      refills_(most(steps_) > stages) {
  for (int64_t step = 0; step < steps_ahead(); ++step) finish(step, start(step));
}

Dim TilePipeline::shift(const Dim& step) const {
  return mod(step, stages_) * (left_.tile.size() + right_.tile.size());
}

// A step past the last is filled with zeros: a branch would keep a compiler from mixing the copies
// with the arithmetic.
TilePipeline::Pending TilePipeline::start(const Dim& step) const {
  const Dim k = first_k_ + step * left_.tile.depth;
  const loop::Value wanted = groups_.b.less(step, steps_);
  Pending pending{left_copy_.start({left_.first_line, k, wanted}, shift(step)),
                  right_copy_.start({right_.first_line, k, wanted}, shift(step))};
  end_copy_group(groups_);
  return pending;
}

void TilePipeline::finish(const Dim& step, const Pending& pending) const {
  left_copy_.finish(pending[0], shift(step));
  right_copy_.finish(pending[1], shift(step));
}

void TilePipeline::for_each_step(
    const std::function<void(const SharedTile&, const SharedTile&)>& use) const {
  groups_.b.serial("step", steps_, [&](const Dim& step) {
    await();
    const Pending next = start_refill(step);
    use(left(step), right(step));
    finish_refill(step, next);
  });
  drain();
}

void TilePipeline::await() const {
  await_copies(groups_, steps_ahead() - 1);
  groups_.b.barrier();
}

TilePipeline::Pending TilePipeline::start_refill(const Dim& step) const {
  if (refills_) return start(step + stages_ - 1);
  end_copy_group(groups_);
  return {};
}

void TilePipeline::finish_refill(const Dim& step, const Pending& pending) const {
  finish(step + stages_ - 1, pending);
}

void TilePipeline::drain() const { await_copies(groups_, 0); }

}  // namespace tenon::sdk::gpu
