#include "tenon/ir/te/tensorize.h"

#include <algorithm>
#include <set>

#include "tenon/abi/error.h"

namespace tenon::te {
namespace {

class IntrinsicMatcher {
 public:
  IntrinsicMatcher(const ScheduleState& schedule, const Nest& nest, const Bindings& axes,
                   const AddressOf& address_of)
      : schedule_(schedule),
        stage_(*nest.stage),
        intrinsic_(stage_.tensorization.value().second),
        loops_(std::span(nest.loops).subspan(nest.block_start.value())),
        axes_(axes),
        address_of_(address_of) {}

  loop::Call run() && {
    const Definition& own = stage_.definition;
    const Definition& pattern = intrinsic_.result.node().definition.value();
    if (own.reduce_axes.empty() != pattern.reduce_axes.empty() ||
        own.combiner != pattern.combiner) {
      refuse("the two do not reduce in the same way");
    }
    pair_axes(pattern.axes, false);
    pair_axes(pattern.reduce_axes, true);
    match(pattern.body.node(), own.body.node());
    match_access(intrinsic_.result, {pattern.axes.begin(), pattern.axes.end()}, stage_.tensor,
                 {own.axes.begin(), own.axes.end()});

    loop::Call call{intrinsic_.function, {arguments_.at(intrinsic_.result)}};
    for (const Tensor& input : intrinsic_.inputs) call.arguments.push_back(arguments_.at(input));
    return call;
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    fail("cannot tensorize '{}' with '{}': {}", stage_.name(), intrinsic_.function, reason);
  }

  // Pairs the intrinsic's axes with the block's loops in order, skipping those of extent 1.
  void pair_axes(const std::vector<Axis>& pattern, bool reduces) {
    Shape wanted;
    Shape given;
    Index variables;
    for (const PlannedLoop& loop : loops_) {
      if (loop.variable.reduces() != reduces || loop.variable.extent() == 1) continue;
      given.push_back(loop.variable.extent());
      variables.emplace_back(loop.variable.symbol());
    }
    for (const Axis& axis : pattern) {
      if (axis.extent() == 1) continue;
      if (wanted.size() < given.size()) pattern_axes_[axis.symbol()] = variables[wanted.size()];
      wanted.push_back(axis.extent());
    }
    if (wanted != given || !is_constant(wanted)) {
      refuse(fmt::format(
          "the block's loops {} have the extents {}, and the intrinsic's have {}; "
          "they must be fixed and the same",
          reduces ? "that reduce" : "over elements", to_string(given), to_string(wanted)));
    }
  }

  void match(const ExprNode& pattern, const ExprNode& own) {
    if (!matched_.emplace(&pattern, &own).second) return;
    if (pattern.dtype != own.dtype) {
      refuse(fmt::format("the intrinsic has {} where the stage has {}",
                         info(pattern.dtype).numpy_name, info(own.dtype).numpy_name));
    }
    if (pattern.has_stray_read || own.has_stray_read) {
      refuse("a subscript may lie outside its tensor; compute that part in a stage of its own");
    }
    if (pattern.kind != own.kind || pattern.op != own.op || pattern.number != own.number ||
        bound_by(pattern.index, pattern_axes_) != bound_by(own.index, axes_)) {
      refuse("the two compute different expressions, or have their operands in another order");
    }
    if (pattern.tensor && own.tensor) {
      match_access(*pattern.tensor, pattern.operands, *own.tensor, own.operands);
      return;
    }
    for (size_t i = 0; i < own.operands.size(); ++i) {
      match(pattern.operands[i].node(), own.operands[i].node());
    }
  }

  static Index index_of(const std::vector<Expr>& subscripts, const Bindings& axes) {
    Index index;
    for (const Expr& subscript : subscripts)
      index.push_back(bound_by(subscript.node().index, axes));
    return index;
  }

  // Finds the strides under which the block's elements are those of the tensor.
  void match_access(const Tensor& block, const std::vector<Expr>& block_subscripts,
                    const Tensor& tensor, const std::vector<Expr>& subscripts) {
    const StageState* producer = schedule_.find(tensor);
    if (producer != nullptr && producer->is_inlined) {
      refuse(fmt::format("'{}' is inlined, so it is not in memory", tensor.name()));
    }
    const Index within = index_of(block_subscripts, pattern_axes_);
    const Address address = address_of_(tensor, index_of(subscripts, axes_));
    loop::Call::Argument argument{address.buffer, address.position, block.type().dtype,
                                  to_ints(block.type().shape)};
    for (size_t axis = 0; axis < within.size(); ++axis) {
      const bool is_last = axis + 1 == within.size();
      const Dim stride = is_last ? Dim(1) : stride_along(address.position, within, axis);
      if (!is_last) argument.strides.push_back(stride);
      argument.index = argument.index - stride * within[axis];
    }
    if (std::ranges::any_of(loops_, [&](const PlannedLoop& loop) {
          return argument.index.uses(loop.variable.symbol());
        })) {
      refuse(
          fmt::format("the elements of '{}' are not laid out as the block '{}' is, in evenly "
                      "spaced rows of neighbours; pack them in a stage of their own",
                      tensor.name(), block.name()));
    }
    const loop::Call::Argument& first = arguments_.emplace(block, argument).first->second;
    if (first.buffer != argument.buffer || first.index != argument.index ||
        first.strides != argument.strides) {
      refuse(fmt::format("the reads of '{}' do not fall in one block of one tensor", block.name()));
    }
  }

  // Taken from a variable that indexes only this axis of the block. If none does, any stride works.
  static Dim stride_along(const Dim& position, const Index& within, size_t axis) {
    for (const Symbol& variable : within[axis].symbols()) {
      const auto uses = [&](const Dim& subscript) { return subscript.uses(variable); };
      const std::optional<Dim> stride = stride_of(position, variable);
      if (stride && stride_of(within[axis], variable) == Dim(1) &&
          std::ranges::count_if(within, uses) == 1 &&
          std::ranges::all_of(stride->symbols(), [](const Symbol& s) { return s.serial == 0; })) {
        return *stride;
      }
    }
    return 0;
  }

  const ScheduleState& schedule_;
  const StageState& stage_;
  const Intrinsic& intrinsic_;
  std::span<const PlannedLoop> loops_;
  const Bindings& axes_;
  const AddressOf& address_of_;
  Bindings pattern_axes_;
  std::set<std::pair<const ExprNode*, const ExprNode*>> matched_;
  std::map<Tensor, loop::Call::Argument> arguments_;
};

}  // namespace

loop::Call match_intrinsic(const ScheduleState& schedule, const Nest& nest, const Bindings& axes,
                           const AddressOf& address_of) {
  return IntrinsicMatcher(schedule, nest, axes, address_of).run();
}

}  // namespace tenon::te
