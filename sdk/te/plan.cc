#include "tenon/ir/te/plan.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/ir/te/roles.h"
#include "tenon/ir/te/span.h"

namespace tenon::te {
namespace {

constexpr int64_t kMostBlockElements = int64_t{1} << 30;
constexpr size_t kMostReads = 4096;
constexpr int kMostInlinedDepth = 1000;
// Limits the recursion depth of write_nest.
constexpr size_t kMostNestedLoops = 100;

class Planner {
 public:
  Planner(const ScheduleState& schedule, Form form) : schedule_(schedule), form_(form) {}

  // Readers come first, since their loops decide what their producers compute.
  std::deque<Nest> run() && {
    const std::vector<const StageState*> stages = schedule_.ordered();
    for (const StageState* stage : std::views::reverse(stages)) {
      if (stage->is_inlined) continue;
      Nest& nest = nests_.emplace_front(Nest{.stage = stage});
      place(nest);
      check_depth(nest);
      choose_block(nest);
      make_loops(nest);
      std::set<std::string> seen;
      collect_reads(nest, stage->definition.body, nest.axes, seen, 0);
    }
    return std::move(nests_);
  }

 private:
  void place(Nest& nest) {
    const StageState& stage = *nest.stage;
    nest.root = &nest;
    if (!stage.attachment) return;
    const auto& [tensor, loop] = *stage.attachment;
    const auto refuse = [&, &tensor = tensor, &loop = loop](const std::string& reason) {
      fail("cannot compute '{}' at the loop '{}' of '{}': {}", stage.name(), loop.name(),
           tensor.name(), reason);
    };
    const StageState* host = schedule_.find(tensor);
    if (host != nullptr && host->is_inlined) refuse("that stage is inlined, and has no loops");
    const auto parent = std::ranges::find(nests_, host, &Nest::stage);
    if (parent == nests_.end() || host == &stage) refuse("that stage does not depend on it");
    nest.root = parent->root;
    if (form_ == Form::Definition) return;

    nest.parent = &*parent;
    nest.parent_loop = host->position_of(loop);
    for (const Nest& reader : nests_) {
      if (std::ranges::count(reader.reads, stage.tensor, &ElementRead::tensor) != 0 &&
          !runs_inside(reader, *parent, nest.parent_loop)) {
        refuse(fmt::format("'{}' reads it, and is not computed inside that loop",
                           reader.stage->name()));
      }
    }
    for (const Axis& around : std::span(host->loops).first(nest.parent_loop + 1)) {
      if (host->annotation_of(around).kind != Annotation::Kind::Vectorized) continue;
      refuse(fmt::format("'{}' is vectorized; choose a loop outside it", around.name()));
    }
    if (parent->block_start && *parent->block_start <= nest.parent_loop) {
      refuse("that loop is tensorized; choose one outside the block");
    }
    const auto binds_thread = [](const auto& entry) { return entry.second.is_thread(); };
    nest.is_shared = form_ == Form::Gpu && (stage.memory == Memory::Shared ||
                                            std::ranges::any_of(stage.annotations, binds_thread));
    std::vector<const Nest*>& attached = parent->loops[nest.parent_loop].attached;
    attached.insert(attached.begin(), &nest);
  }

  static void check_depth(const Nest& nest) {
    size_t depth = nest.stage->loops.size();
    for (const Nest* inner = &nest; inner->parent != nullptr; inner = inner->parent) {
      depth += inner->parent_loop + 1;
    }
    if (depth > kMostNestedLoops) {
      fail("'{}' is inside {} loops, and the limit is {}; fuse some, or compute it further out",
           nest.stage->name(), depth, kMostNestedLoops);
    }
  }

  static bool runs_inside(const Nest& nest, const Nest& host, size_t loop) {
    if (&nest == &host) return true;
    if (nest.parent == &host) return nest.parent_loop >= loop;
    return nest.parent != nullptr && runs_inside(*nest.parent, host, loop);
  }

  void choose_block(Nest& nest) const {
    const Shape& shape = nest.stage->tensor.type().shape;
    nest.origin = Index(shape.size());
    nest.sizes = shape;
    if (nest.parent == nullptr) return;

    // A shared block serves all the threads of a workgroup.
    Extents moving = extents_;
    for (const Nest* inner = &nest; inner->parent != nullptr; inner = inner->parent) {
      for (const PlannedLoop& loop :
           std::span(inner->parent->loops).first(inner->parent_loop + 1)) {
        const bool is_per_thread =
            loop.role == PlannedLoop::Role::Thread || loop.role == PlannedLoop::Role::Spread;
        if (!nest.is_shared || !is_per_thread) moving.erase(loop.variable.symbol());
      }
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      std::vector<Span> spans;
      for (const Nest& reader : nests_) {
        for (const auto& [tensor, index] : reader.reads) {
          if (tensor == nest.stage->tensor) spans.push_back(span_of(index[axis], moving));
        }
      }
      std::tie(nest.origin[axis], nest.sizes[axis]) = cover(spans, shape[axis].bounds().max);
    }
    if (element_count(nest.sizes).constant() > kMostBlockElements) {
      fail(
          "'{}' would keep a block of {}, and the limit is {} elements; compute it at a loop "
          "further in",
          nest.stage->name(), to_string(nest.sizes), kMostBlockElements);
    }
  }

  // The start and size of a range that holds all the spans, or else the whole of [0, most).
  static std::pair<Dim, Dim> cover(const std::vector<Span>& spans, int64_t most) {
    Interval reach{0, 0};
    for (const Span& span : spans) {
      const Dim distance = span.low - spans[0].low;
      if (!distance.is_constant() || span.width >= most) return {0, most};
      reach = {std::min(reach.min, distance.constant()),
               std::max(reach.max, (distance + span.width).constant())};
    }
    const Dim size = Dim(reach.max) - reach.min + 1;
    if (spans.empty() || size.constant() >= most) return {0, most};
    return {spans[0].low + reach.min, size};
  }

  void make_loops(Nest& nest) {
    const Definition& definition = nest.stage->definition;
    const StageState unscheduled(nest.stage->tensor, definition);
    Unfolded unfolded = unfold(form_ == Form::Definition ? unscheduled : *nest.stage, nest.sizes);

    for (const Axis& variable : unfolded.variables) {
      extents_[variable.symbol()] = variable.extent();
      nest.loops.push_back({variable});
    }
    nest.axes = std::move(unfolded.axes);
    nest.guards = std::move(unfolded.guards);
    nest.reduce_guards = std::move(unfolded.reduce_guards);
    for (size_t i = 0; i < definition.axes.size(); ++i) {
      Dim& value = nest.axes[definition.axes[i].symbol()];
      value = value + nest.origin[i];
      if (nest.origin[i] != 0) nest.guards.push_back(value);
      if (nest.origin[i] != 0 || nest.sizes[i] != definition.axes[i].extent()) {
        nest.guards.push_back(definition.axes[i].extent() - 1 - value);
      }
    }
    for (const Dim& condition : definition.conditions) {
      nest.reduce_guards.push_back(bound_by(condition, nest.axes));
    }
    for (Shape* guards : {&nest.guards, &nest.reduce_guards}) {
      std::erase_if(*guards, [&](const Dim& guard) { return never_negative(guard, extents_); });
    }
    assign_roles(nest, schedule_, form_);
  }

  // `seen` skips repeated reads, which grow exponentially as stencils are inlined.
  void collect_reads(Nest& nest, const Expr& body, const Bindings& axes,
                     std::set<std::string>& seen, int depth) {
    depth += body.node().depth;
    for_each_node(body, [&](const ExprNode& node) {
      if (!node.tensor) return true;
      const Tensor& tensor = *node.tensor;
      Index index;
      std::string key = fmt::format("{}", static_cast<const void*>(&tensor.node()));
      for (const Expr& subscript : node.operands) {
        index.push_back(subscript.node().kind == ExprNode::Kind::Index
                            ? bound_by(subscript.node().index, axes)
                            : anywhere(tensor.type().shape[index.size()]));
        key += ',' + to_string(index.back(), [](const Symbol& symbol) {
                 return fmt::format("{}${}", symbol.name, symbol.serial);
               });
      }
      if (!seen.insert(key).second) return true;
      if (seen.size() > kMostReads || depth > kMostInlinedDepth) {
        fail(
            "with its inlined stages, an element of '{}' needs more than {} reads, or is nested "
            "more than {} deep; inline fewer stages",
            nest.stage->name(), kMostReads, kMostInlinedDepth);
      }
      const StageState* producer = schedule_.find(tensor);
      if (producer != nullptr && producer->is_inlined) {
        collect_reads(nest, producer->definition.body, axes_at(producer->definition, index), seen,
                      depth);
      } else {
        nest.reads.push_back({tensor, std::move(index)});
      }
      return true;
    });
  }

  // Stands for a subscript that depends on data.
  Dim anywhere(const Dim& size) {
    const Axis position("at", max(size, 1), false);
    extents_[position.symbol()] = position.extent();
    return position.symbol();
  }

  const ScheduleState& schedule_;
  Form form_;
  std::deque<Nest> nests_;
  // The extent of every loop variable that has been planned.
  Extents extents_;
};

}  // namespace

std::deque<Nest> plan(const ScheduleState& schedule, Form form) {
  return Planner(schedule, form).run();
}

}  // namespace tenon::te
