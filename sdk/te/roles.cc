#include "tenon/ir/te/roles.h"

#include <algorithm>

#include "tenon/abi/error.h"

namespace tenon::te {
namespace {

using LoopRole = PlannedLoop::Role;
using Marked = Annotation::Kind;

// The most copies of one statement that the unrolled loops around it may make.
constexpr int64_t kMostCopies = 1024;
// On a GPU, a short innermost vector loop is unrolled, so that its accesses can be merged.
constexpr int64_t kMostUnrolledLanes = 32;

class Roles {
 public:
  explicit Roles(Nest& nest) : nest_(nest), stage_(*nest.stage), loops_(nest.loops) {}

  void assign(const ScheduleState& schedule, Form form) {
    for (size_t i = 0; i < loops_.size(); ++i) check(i);
    assign_inner_loops(form);
    if (form == Form::Gpu) {
      assign_threads(schedule);
      return;
    }
    assign_tasks();
    if (stage_.tensorization) assign_block(stage_.position_of(stage_.tensorization->first));
  }

 private:
  Annotation annotation(size_t i) const { return stage_.annotation_of(stage_.loops[i]); }

  [[noreturn]] void refuse(std::string_view verb, size_t i, std::string_view reason) const {
    fail("cannot {} '{}' of '{}': {}", verb, stage_.loops[i].name(), stage_.name(), reason);
  }

  void check(size_t i) const {
    const Annotation given = annotation(i);
    const Dim& extent = loops_[i].variable.extent();
    if ((given.kind == Marked::Unrolled || given.is_thread()) && !extent.is_constant()) {
      refuse(given.is_thread() ? "bind" : "unroll", i,
             fmt::format("its extent, {}, is not fixed; split it by a factor", to_string(extent)));
    }
    if (nest_.parent != nullptr && (given.kind == Marked::Parallel || given.is_block())) {
      refuse(given.is_block() ? "bind" : "parallelize", i,
             fmt::format("the stage is computed inside '{}', and only the loops of a kernel's "
                         "result can be tasks or blocks",
                         nest_.parent->stage->name()));
    }
  }

  void assign_inner_loops(Form form) {
    int64_t copies = 1;
    for (const Nest* inner = &nest_; inner->parent != nullptr; inner = inner->parent) {
      for (const PlannedLoop& loop :
           std::span(inner->parent->loops).first(inner->parent_loop + 1)) {
        if (loop.role == LoopRole::Unrolled) copies *= most(loop);
      }
    }
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (annotation(i).kind != Marked::Unrolled) continue;
      if (most(loops_[i]) > kMostCopies / copies) {
        refuse("unroll", i,
               fmt::format("with the loops around it, that makes more than {} copies; split it",
                           kMostCopies));
      }
      loops_[i].role = LoopRole::Unrolled;
      copies *= most(loops_[i]);
    }
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (annotation(i).kind != Marked::Vectorized) continue;
      const bool is_short = loops_[i].variable.extent().is_constant() &&
                            most(loops_[i]) <= std::min(kMostUnrolledLanes, kMostCopies / copies);
      if (form == Form::Cpu) loops_[i].role = LoopRole::Vector;
      if (form == Form::Gpu && is_short && i + 1 == loops_.size())
        loops_[i].role = LoopRole::Unrolled;
    }
  }

  static int64_t most(const PlannedLoop& loop) { return loop.variable.symbol().range.max + 1; }

  // Tasks are the loops up to the last parallel loop, and the outermost loops bound to blockIdx.
  void assign_tasks() {
    size_t count = 0;
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (annotation(i).kind == Marked::Parallel || (annotation(i).is_block() && count == i)) {
        count = i + 1;
      }
    }
    for (size_t i = 0; i < count; ++i) {
      if (loops_[i].variable.reduces() || loops_[i].role != LoopRole::Serial) {
        refuse(
            "parallelize", count - 1,
            fmt::format("it is inside '{}', which {}; reorder it outward", stage_.loops[i].name(),
                        loops_[i].variable.reduces() ? "reduces, and so must run in order"
                                                     : "is vectorized or unrolled"));
      }
      loops_[i].role = LoopRole::Task;
    }
  }

  void assign_block(size_t start) {
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (i < start ? loops_[i].role == LoopRole::Vector : loops_[i].role == LoopRole::Task) {
        refuse("tensorize", start,
               fmt::format(fmt::runtime(i < start ? "it is inside the vectorized loop '{}'"
                                                  : "its block holds the parallel loop '{}'"),
                           stage_.loops[i].name()));
      }
    }
    nest_.block_start = start;
  }

  void assign_threads(const ScheduleState& schedule) {
    bool binds = false;
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (annotation(i).kind != Marked::Bound) continue;
      loops_[i].role = annotation(i).is_block() ? LoopRole::Task : LoopRole::Thread;
      loops_[i].axis = annotation(i).axis;
      binds = true;
    }
    if (binds || (nest_.parent != nullptr && !nest_.is_shared)) return;
    // Spreading ends at a loop with an attached stage, or each thread would recompute that stage.
    for (size_t i = 0; i < loops_.size(); ++i) {
      const Marked kind = annotation(i).kind;
      if (loops_[i].variable.reduces() || (kind != Marked::None && kind != Marked::Parallel)) break;
      loops_[i].role = LoopRole::Spread;
      if (hosts_a_stage(schedule, stage_.loops[i])) break;
    }
  }

  bool hosts_a_stage(const ScheduleState& schedule, const Axis& loop) const {
    return std::ranges::any_of(schedule.stages, [&](const auto& entry) {
      return entry.second->attachment == std::pair(stage_.tensor, loop);
    });
  }

  Nest& nest_;
  const StageState& stage_;
  std::vector<PlannedLoop>& loops_;
};

}  // namespace

void assign_roles(Nest& nest, const ScheduleState& schedule, Form form) {
  if (form != Form::Definition) {
    Roles(nest).assign(schedule, form);
  } else if (const size_t rank = nest.sizes.size(); rank > 0) {
    // The interpreter's overhead is for each statement of a vector, so vectors amortise it.
    nest.loops[rank - 1].role = LoopRole::Vector;
  }
}

}  // namespace tenon::te
