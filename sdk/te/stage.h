// What the handles of schedule.h hold.
#pragma once

#include <variant>

#include "tenon/ir/te/nodes.h"
#include "tenon/ir/te/schedule.h"

namespace tenon::te {

struct LoopSplit {
  Axis whole;
  Axis outer;
  Axis inner;
  // The extent of the outer loop if `counts_parts`, else of the inner.
  int64_t factor = 1;
  bool counts_parts = false;
};

struct LoopFusion {
  Axis outer;
  Axis inner;
  Axis whole;
};

using Relation = std::variant<LoopSplit, LoopFusion>;

struct Annotation {
  enum class Kind : uint8_t { None, Vectorized, Unrolled, Parallel, Bound };

  Kind kind = Kind::None;
  ThreadAxis axis = ThreadAxis::BlockX;

  bool is_block() const { return kind == Kind::Bound && axis < ThreadAxis::ThreadX; }
  bool is_thread() const { return kind == Kind::Bound && !is_block(); }
};

struct StageState {
  StageState(Tensor computed, Definition elements);

  // The index of an axis in `loops`. Any other axis is an error.
  size_t position_of(const Axis& loop) const;
  Annotation annotation_of(const Axis& loop) const;
  const std::string& name() const { return tensor.name(); }

  Tensor tensor;
  // Starts as the tensor's definition. cache_read, cache_write and rfactor rewrite it.
  Definition definition;
  bool is_output = false;
  Memory memory = Memory::Local;

  // Outermost first, and how they were made from the definition's axes.
  std::vector<Axis> loops;
  std::vector<Relation> relations;
  std::map<Symbol, Annotation> annotations;
  std::optional<std::pair<Axis, Intrinsic>> tensorization;

  bool is_inlined = false;
  // The stage, and its loop, at which this one is computed.
  std::optional<std::pair<Tensor, Axis>> attachment;
};

struct ScheduleState {
  // Null for a placeholder.
  const StageState* find(const Tensor& tensor) const;
  // Producers come before their consumers.
  std::vector<const StageState*> ordered() const;

  std::vector<Tensor> outputs;
  std::map<Tensor, std::shared_ptr<StageState>> stages;
};

// A stage's loops over a block of its tensor.
struct Unfolded {
  // A new axis for each loop.
  std::vector<Axis> variables;
  // The definition's axes in terms of `variables`, relative to the block's origin.
  Bindings axes;
  // An iteration in which a guard is negative lies beyond the block, or beyond the reduction.
  Shape guards;
  Shape reduce_guards;
};
Unfolded unfold(const StageState& stage, const Shape& sizes);

// The outer extent and the inner.
std::pair<Dim, Dim> split_extent(const Dim& whole, int64_t factor, bool counts_parts);

}  // namespace tenon::te
