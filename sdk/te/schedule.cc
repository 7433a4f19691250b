// The primitives that add a stage.
#include "tenon/ir/te/schedule.h"

#include <algorithm>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/ir/te/stage.h"

namespace tenon::te {
namespace {

// Bounds the depth to which ordering and inlining recurse.
constexpr size_t kMostStages = 1000;

const std::shared_ptr<StageState>& stage_of(const ScheduleState& schedule, const Tensor& tensor) {
  const auto found = schedule.stages.find(tensor);
  if (found != schedule.stages.end()) return found->second;
  fail("'{}' has no stage: it is a placeholder, or no output of the schedule depends on it",
       tensor.name());
}

StageState& add_stage(ScheduleState& schedule, const Tensor& tensor) {
  if (schedule.stages.size() == kMostStages) fail("a schedule may have {} stages", kMostStages);
  return *(schedule.stages[tensor] =
               std::make_shared<StageState>(tensor, tensor.node().definition.value()));
}

Tensor add_cache(ScheduleState& schedule, const Tensor& like, Definition definition,
                 Memory memory) {
  const std::string name = like.name() + (memory == Memory::Shared ? ".shared" : ".local");
  Tensor cache(
      std::make_shared<const TensorNode>(TensorNode{name, like.type(), std::move(definition)}));
  add_stage(schedule, cache).memory = memory;
  return cache;
}

Definition copy_of(const Tensor& source, const std::vector<Axis>& axes) {
  return {.axes = axes, .body = source.at({axes.begin(), axes.end()})};
}

bool reduces(const Relation& relation) {
  return std::visit([](const auto& kind) { return kind.whole.reduces(); }, relation);
}

}  // namespace

const StageState* ScheduleState::find(const Tensor& tensor) const {
  const auto found = stages.find(tensor);
  return found == stages.end() ? nullptr : found->second.get();
}

std::vector<const StageState*> ScheduleState::ordered() const {
  std::vector<const StageState*> order;
  std::set<const StageState*> seen;
  const std::function<void(const Tensor&)> visit = [&](const Tensor& tensor) {
    const StageState* stage = find(tensor);
    if (stage == nullptr || !seen.insert(stage).second) return;
    std::ranges::for_each(tensors_read_by(stage->definition.body), visit);
    order.push_back(stage);
  };
  std::ranges::for_each(outputs, visit);
  return order;
}

Schedule::Schedule(const std::vector<Tensor>& outputs)
    : state_(std::make_shared<ScheduleState>(ScheduleState{outputs})) {
  if (outputs.empty()) fail("a schedule needs an output");
  for (const Tensor& output : outputs) {
    if (!output.node().definition) fail("the output '{}' is a placeholder", output.name());
  }
  for (std::vector<Tensor> waiting = outputs; !waiting.empty();) {
    const Tensor tensor = waiting.back();
    waiting.pop_back();
    if (!tensor.node().definition || state_->stages.contains(tensor)) continue;
    StageState& stage = add_stage(*state_, tensor);
    stage.is_output = std::ranges::count(outputs, tensor) != 0;
    std::ranges::copy(tensors_read_by(stage.definition.body), std::back_inserter(waiting));
  }
}

Stage Schedule::operator[](const Tensor& tensor) const { return Stage(stage_of(*state_, tensor)); }

Tensor Schedule::cache_read(const Tensor& tensor, Memory memory,
                            const std::vector<Tensor>& readers) const {
  if (readers.empty()) fail("the cache of '{}' needs a reader", tensor.name());
  for (const Tensor& reader : readers) {
    const Expr& body = stage_of(*state_, reader)->definition.body;
    if (std::ranges::count(tensors_read_by(body), tensor) == 0) {
      fail("'{}' does not read '{}'. After cache_write or rfactor, the reader is the new tensor",
           reader.name(), tensor.name());
    }
  }
  std::vector<Axis> axes;
  for (const Dim& size : tensor.type().shape) {
    axes.emplace_back(fmt::format("ax{}", axes.size()), size, false);
  }
  Tensor cache = add_cache(*state_, tensor, copy_of(tensor, axes), memory);
  for (const Tensor& reader : readers) {
    Expr& body = stage_of(*state_, reader)->definition.body;
    body = edited(body, [&](ExprNode& node) {
      if (node.tensor == tensor) node.tensor = cache;
    });
  }
  return cache;
}

Tensor Schedule::cache_write(const Tensor& tensor, Memory memory) const {
  StageState& stage = *stage_of(*state_, tensor);
  const auto is_scheduled = [&](const Axis& loop) {
    return loop.reduces() && stage.annotation_of(loop).kind != Annotation::Kind::None;
  };
  if (std::ranges::any_of(stage.relations, reduces) ||
      std::ranges::any_of(stage.loops, is_scheduled) || stage.tensorization) {
    fail(
        "cache_write moves the reduction of '{}' to a new stage, so it must come before that is "
        "scheduled or tensorized",
        stage.name());
  }
  Tensor cache = add_cache(*state_, tensor, stage.definition, memory);
  stage.definition = copy_of(cache, stage.definition.axes);
  std::erase_if(stage.loops, std::mem_fn(&Axis::reduces));
  return cache;
}

Tensor Schedule::rfactor(const Tensor& tensor, const Axis& loop, int64_t position) const {
  StageState& stage = *stage_of(*state_, tensor);
  const size_t factored = stage.position_of(loop);
  const Definition whole = stage.definition;
  const int64_t rank = std::ssize(whole.axes);
  if (!loop.reduces()) fail("cannot rfactor '{}', which does not reduce", loop.name());
  if (stage.tensorization) fail("'{}' must be factored before it is tensorized", stage.name());
  if (position < -rank - 1 || position > rank) {
    fail("the new axis of '{}' can be at {} to {}, not at {}", stage.name(), -rank - 1, rank,
         position);
  }
  if (position < 0) position += rank + 1;

  const Unfolded loops = unfold(stage, tensor.type().shape);
  const Axis part(loop.name(), loops.variables[factored].extent(), false);
  const auto in_part = [&](const Dim& dim) {
    return dim.substitute(loops.variables[factored].symbol(), part.symbol());
  };
  Bindings values;
  for (const Axis& axis : whole.reduce_axes) {
    values[axis.symbol()] = in_part(loops.axes.at(axis.symbol()));
  }
  Definition partial{.axes = whole.axes,
                     .combiner = whole.combiner,
                     .body = edited(whole.body, [&](ExprNode& node) {
                       node.index = bound_by(node.index, values);
                     })};
  partial.axes.insert(partial.axes.begin() + position, part);
  for (size_t i = 0; i < loops.variables.size(); ++i) {
    const Axis& variable = loops.variables[i];
    if (variable.reduces() && i != factored) partial.reduce_axes.push_back(variable);
  }
  for (const Dim& guard : loops.reduce_guards) partial.conditions.push_back(in_part(guard));
  for (const Dim& given : whole.conditions) partial.conditions.push_back(bound_by(given, values));
  // Where a condition fails, the partial result must be the reduction of nothing.
  if (partial.reduce_axes.empty() && !partial.conditions.empty()) {
    partial.reduce_axes.push_back(reduce_axis(1, "once"));
  }

  TensorType type = tensor.type();
  type.shape.insert(type.shape.begin() + position, part.extent());
  Tensor partials(std::make_shared<const TensorNode>(
      TensorNode{tensor.name() + ".rf", std::move(type), std::move(partial)}));
  add_stage(*state_, partials);

  const Axis over_parts = reduce_axis(part.extent(), loop.name() + ".v");
  std::vector<Expr> subscripts(whole.axes.begin(), whole.axes.end());
  subscripts.insert(subscripts.begin() + position, over_parts);
  stage.definition = {whole.axes, {over_parts}, whole.combiner, {}, partials.at(subscripts)};
  std::erase_if(stage.relations, reduces);
  std::erase_if(stage.loops, std::mem_fn(&Axis::reduces));
  stage.loops.push_back(over_parts);
  return partials;
}

}  // namespace tenon::te
