// A guard is applied as far out as it can be: as a branch once its loops are open, as the extent of
// the last of them, or else as a predicate. Around a tile that is unrolled, vectorized or
// tensorized, one branch picks between the whole tile without guards and a partial one with them.
#include "tenon/ir/te/nests.h"

#include <algorithm>
#include <utility>

#include "tenon/ir/semantics.h"
#include "tenon/ir/te/span.h"
#include "tenon/ir/te/tensorize.h"

namespace tenon::te {
namespace {

using Runs = PlannedLoop::Role;

// A longer vector loop is cut into vectors of this many lanes.
constexpr int64_t kMostVectorLanes = 64;
constexpr int64_t kMostInterpretedLanes = 1024;

bool holds_barrier(const Nest& nest, size_t depth = 0) {
  return std::ranges::any_of(std::span(nest.loops).subspan(depth), [](const PlannedLoop& loop) {
    return std::ranges::any_of(
        loop.attached, [](const Nest* inner) { return inner->is_shared || holds_barrier(*inner); });
  });
}

// Removes the guards for which `take` returns true, calling it once on each in order.
void take_guards(Shape& guards, const std::function<bool(const Dim&)>& take) {
  for (const Dim& guard : std::exchange(guards, {})) {
    if (!take(guard)) guards.push_back(guard);
  }
}

class NestWriter {
 public:
  NestWriter(KernelFrame& frame, const Nest& nest)
      : frame_(frame),
        b_(frame.builder),
        nest_(nest),
        definition_(nest.stage->definition),
        reduction_start_(std::ranges::find_if(nest.loops, reduces) - nest.loops.begin()) {
    if (nest.block_start) reduction_start_ = std::min(reduction_start_, *nest.block_start);
  }

  void write(const Dim& group) {
    Walk walk{.guards = nest_.guards};
    if (frame_.form != Form::Gpu || (nest_.parent != nullptr && !nest_.is_shared)) {
      descend(walk);
      return;
    }
    // Each element is stored by one thread. The others still take part in the shared stages inside.
    const std::vector<Axis> spread = loops_with_role(nest_, Runs::Spread);
    if (spread.empty()) {
      enter_threads(walk.guards);
      descend(walk);
      return;
    }
    const Dim count = iteration_count(spread);
    const auto write_round = [&](const Dim& round) {
      const Dim position = round * frame_.threads() + frame_.thread;
      const bool is_exact = mod(count, frame_.threads()) == 0;
      enter_iteration(frame_, spread, is_exact ? position : min(position, max(count - 1, 0)));
      if (!is_exact) walk.guards.push_back(count - 1 - position);
      descend(walk);
    };
    if (nest_.parent == nullptr) {
      write_round(group);
    } else {
      b_.serial("round", ceil_div(count, frame_.threads()), write_round);
    }
  }

 private:
  // A reduction walks its loops more than once.
  enum class Pass : uint8_t {
    Compute,
    Start,   // Stores the identity.
    Update,  // Combines a term with the total.
    Finish,  // Stores the total from its register.
  };
  struct Walk {
    Pass pass = Pass::Compute;
    size_t depth = 0;
    // The guards that are still to be applied.
    Shape guards;
    // The depth at which a tile was found to be partial, if one was.
    std::optional<size_t> partial_from;
    std::optional<Symbol> lane;
    std::optional<loop::BufferId> total;

    bool reads() const { return pass == Pass::Compute || pass == Pass::Update; }
    bool varies(const Dim& dim) const { return lane && dim.uses(*lane); }
  };

  static bool reduces(const PlannedLoop& loop) { return loop.variable.reduces(); }
  Dim now(const Dim& dim) const { return bound_by(dim, frame_.variables); }
  loop::Value holds(const Dim& guard) { return b_.less(-1, guard); }
  // All the threads of a workgroup must reach a barrier.
  bool may_diverge(const Walk& walk) const {
    return !walk.reads() || !holds_barrier(nest_, walk.depth);
  }

  void enter_threads(Shape& guards) {
    int64_t step = 1;
    for (size_t i = 0; i < frame_.workgroup.size(); step *= frame_.workgroup[i++]) {
      const Dim place = mod(floor_div(frame_.thread, step), frame_.workgroup[i]);
      std::vector<Axis> bound;
      for (const PlannedLoop& loop : nest_.loops) {
        if (loop.role == Runs::Thread && thread_dimension(loop.axis) == i)
          bound.push_back(loop.variable);
      }
      const Dim last = iteration_count(bound) - 1;
      enter_iteration(frame_, bound, min(place, max(last, 0)));
      guards.push_back(last - place);
    }
  }

  // The indices of the loops, not yet open, whose variables the guard uses.
  std::vector<size_t> unopened_loops(const Dim& guard) const {
    std::vector<size_t> places;
    for (size_t i = 0; i < nest_.loops.size(); ++i) {
      if (guard.uses(nest_.loops[i].variable.symbol())) places.push_back(i);
    }
    return places;
  }

  void descend(Walk walk) {
    loop::Predicate inside;
    take_guards(walk.guards, [&](const Dim& given) {
      const Dim guard = now(given);
      if (guard.bounds().min >= 0) return true;
      if (!may_diverge(walk) || walk.varies(guard) || !unopened_loops(guard).empty()) return false;
      inside = b_.both(inside, holds(guard));
      return true;
    });
    if (inside) {
      b_.branch(*inside, [&] { choose_tile(walk); });
    } else {
      choose_tile(walk);
    }
  }

  void choose_tile(Walk walk) {
    const auto is_in_tile = [&](size_t i) {
      const Runs role = nest_.loops[i].role;
      return role == Runs::Unrolled || role == Runs::Vector ||
             (nest_.block_start && i >= *nest_.block_start);
    };
    Walk whole = walk;
    loop::Predicate is_whole;
    // A partial tile may still hold whole blocks for an intrinsic.
    const bool may_be_whole =
        !walk.partial_from || (walk.depth == nest_.block_start && walk.depth > *walk.partial_from);
    if (may_diverge(walk) && may_be_whole) {
      take_guards(whole.guards, [&](const Dim& given) {
        const Dim guard = now(given);
        const std::vector<size_t> places = unopened_loops(guard);
        if (walk.varies(guard) || !std::ranges::all_of(places, is_in_tile)) return false;
        Extents moving;
        for (const size_t i : places) {
          moving[nest_.loops[i].variable.symbol()] = nest_.loops[i].variable.extent();
        }
        is_whole = b_.both(is_whole, holds(span_of(guard, moving).low));
        return true;
      });
    }
    walk.partial_from = walk.depth;
    if (is_whole) {
      b_.branch(*is_whole, [&] { proceed(whole); }, [&] { proceed(walk); });
    } else {
      proceed(whole);
    }
  }

  void proceed(const Walk& walk) {
    if (walk.pass == Pass::Compute && !definition_.reduce_axes.empty() &&
        walk.depth == reduction_start_) {
      write_reduction(walk);
    } else if (walk.reads() && walk.depth == nest_.block_start && walk.guards.empty()) {
      b_.call(match_intrinsic(frame_.schedule, nest_, axes(), address_of()));
    } else if (walk.depth == nest_.loops.size()) {
      write_store(walk);
    } else {
      write_loop(walk);
    }
  }

  // The evaluator sums in float64.
  DType total_dtype() const {
    const DType dtype = definition_.body.dtype();
    return frame_.form == Form::Definition && is_float(dtype) && definition_.combiner == Op::Add
               ? DType::F64
               : dtype;
  }

  void write_reduction(Walk walk) {
    const bool is_one_element =
        std::ranges::all_of(std::span(nest_.loops).subspan(walk.depth), reduces);
    if (is_one_element && !nest_.block_start) {
      walk.total = b_.allocate(loop::Scope::Register, total_dtype(), 1);
      b_.store(*walk.total, 0, identity());
    } else {
      walk.pass = Pass::Start;
      descend(walk);
    }
    Walk update = walk;
    update.pass = Pass::Update;
    update.guards.insert(update.guards.end(), nest_.reduce_guards.begin(),
                         nest_.reduce_guards.end());
    descend(update);
    walk.pass = Pass::Finish;
    if (walk.total) descend(walk);
  }

  loop::Value identity() {
    return b_.literal(total_dtype(), identity_of(definition_.combiner, total_dtype()));
  }

  void write_loop(Walk walk) {
    const PlannedLoop& loop = nest_.loops[walk.depth];
    const Symbol& variable = loop.variable.symbol();
    const bool is_skipped = !walk.reads() && reduces(loop);
    const bool is_written = loop.role == Runs::Serial || loop.role == Runs::Vector;
    const Dim extent = is_written && !is_skipped && may_diverge(walk) ? guarded_extent(walk)
                                                                      : loop.variable.extent();
    ++walk.depth;
    const auto write_body = [&](const Walk& inner) {
      if (inner.reads()) write_attached(loop.attached);
      descend(inner);
    };
    const auto iterate = [&](const Dim& position, const Dim& lane = 0) {
      frame_.variables[variable] = position;
      Walk inner = walk;
      if (const Symbol* symbol = lane.as_symbol()) inner.lane = *symbol;
      write_body(inner);
      frame_.variables.erase(variable);
    };
    const int64_t most = frame_.form == Form::Cpu ? kMostVectorLanes : kMostInterpretedLanes;
    if (is_skipped || (!is_written && loop.role != Runs::Unrolled)) {
      write_body(walk);
    } else if (loop.role == Runs::Serial) {
      b_.serial(variable.name, extent, [&](const Dim& position) { iterate(position); });
    } else if (loop.role == Runs::Unrolled) {
      for (int64_t position = 0; position < extent.constant(); ++position) iterate(position);
    } else if (variable.range.max < most) {
      b_.vector(variable.range.max + 1, extent, [&](const Dim& lane) { iterate(lane, lane); });
    } else {
      b_.vectorized(most, max(extent, 0), iterate);
    }
  }

  // Takes the guards that only cut off the end of the next loop.
  Dim guarded_extent(Walk& walk) const {
    const Axis& variable = nest_.loops[walk.depth].variable;
    Dim extent = variable.extent();
    take_guards(walk.guards, [&](const Dim& given) {
      const Dim guard = now(given);
      const std::optional<Dim> stride = stride_of(guard, variable.symbol());
      if (walk.varies(guard) || unopened_loops(guard).size() != 1 || !stride ||
          !stride->is_constant() || stride->constant() >= 0) {
        return false;
      }
      extent = min(extent, floor_div(guard.substitute(variable.symbol(), 0), -*stride) + 1);
      return true;
    });
    return extent;
  }

  // One barrier waits for the last readers of the shared blocks, and another for their writers.
  void write_attached(const std::vector<const Nest*>& attached) {
    if (std::ranges::any_of(attached, &Nest::is_shared)) b_.barrier();
    std::vector<Tensor> unseen;
    for (const Nest* inner : attached) {
      const auto hosts = [](const PlannedLoop& loop) { return !loop.attached.empty(); };
      const auto is_unseen = [&](const ElementRead& read) {
        return std::ranges::count(unseen, read.tensor) != 0;
      };
      if (!unseen.empty() && (std::ranges::any_of(inner->loops, hosts) ||
                              std::ranges::any_of(inner->reads, is_unseen))) {
        b_.barrier();
        unseen.clear();
      }
      NestWriter(frame_, *inner).write(0);
      if (inner->is_shared) unseen.push_back(inner->stage->tensor);
    }
    if (!unseen.empty()) b_.barrier();
  }

  Bindings axes() const {
    Bindings values = nest_.axes;
    for (auto& [axis, value] : values) value = now(value);
    return values;
  }

  AddressOf address_of() const {
    return [this](const Tensor& tensor, Index index) {
      const KernelFrame::Block& block = frame_.blocks.at(tensor);
      for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] - now(block.origin[i]);
      return Address{block.buffer, flatten_index(index, block.sizes)};
    };
  }

  void write_store(const Walk& walk) {
    loop::Predicate inside;
    for (const Dim& guard : walk.guards) inside = b_.both(inside, holds(now(guard)));
    const Bindings values = axes();
    Index index;
    for (const Axis& axis : definition_.axes) index.push_back(values.at(axis.symbol()));
    Address target = address_of()(nest_.stage->tensor, index);
    const auto element = [&](const Expr& expr) {
      return write_element(b_, frame_.schedule, expr, values, inside, address_of());
    };

    loop::Value value;
    if (walk.pass == Pass::Compute) {
      value = element(definition_.body);
    } else if (walk.pass == Pass::Start) {
      value = identity();
    } else if (walk.pass == Pass::Finish) {
      value = b_.convert(Op::Cast, b_.load(walk.total.value(), 0), definition_.body.dtype());
    } else {
      if (walk.total) target = {*walk.total, 0};
      const loop::Value term = b_.convert(Op::Cast, element(definition_.body), total_dtype());
      const loop::Value total =
          b_.load(target.buffer, target.position, walk.total ? std::nullopt : inside);
      value = b_.compute(definition_.combiner, {total, term});
    }
    b_.store(target.buffer, target.position, value, inside);
  }

  KernelFrame& frame_;
  loop::Builder& b_;
  const Nest& nest_;
  const Definition& definition_;
  // The depth at which a reduction's elements are set to the identity.
  size_t reduction_start_;
};

}  // namespace

std::vector<Axis> loops_with_role(const Nest& nest, PlannedLoop::Role role) {
  std::vector<Axis> loops;
  for (int axis = static_cast<int>(ThreadAxis::ThreadZ); axis >= 0; --axis) {
    for (const PlannedLoop& loop : nest.loops) {
      if (loop.role == role && static_cast<int>(loop.axis) == axis) loops.push_back(loop.variable);
    }
  }
  return loops;
}

Dim iteration_count(const std::vector<Axis>& loops) {
  Dim count = 1;
  for (const Axis& loop : loops) count = count * loop.extent();
  return count;
}

void enter_iteration(KernelFrame& frame, const std::vector<Axis>& loops, const Dim& iteration) {
  Shape extents;
  for (const Axis& loop : loops) extents.push_back(max(loop.extent(), 1));
  const Index point = unflatten_index(iteration, extents);
  for (size_t i = 0; i < loops.size(); ++i) {
    const Symbol& variable = loops[i].symbol();
    // A name keeps addresses short, and their bounds tight.
    frame.variables[variable] =
        point[i].is_constant() || point[i].as_symbol() != nullptr
            ? point[i]
            : frame.builder.bind(variable.name, frame.builder.index_value(point[i]),
                                 variable.range);
  }
}

void write_nest(KernelFrame& frame, const Nest& nest, const Dim& group) {
  NestWriter(frame, nest).write(group);
}

}  // namespace tenon::te
