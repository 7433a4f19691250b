#include "emit/bounds_checks.h"

#include <utility>

namespace tenon::cpu {
namespace {

// It writes statements itself, since a loop::Builder would drop the checks that ranges prove.
class BoundsChecker {
 public:
  explicit BoundsChecker(loop::Kernel& kernel) : kernel_(kernel) {}

  void add_checks(loop::Block& block) {
    for (loop::Statement& statement : std::exchange(block, {})) {
      if (const auto* load = std::get_if<loop::Load>(&statement)) {
        check(block, load->buffer, load->index, load->predicate);
      } else if (const auto* store = std::get_if<loop::Store>(&statement)) {
        check(block, store->buffer, store->index, store->predicate);
      } else if (const auto* call = std::get_if<loop::Call>(&statement)) {
        for (const loop::Call::Argument& argument : call->arguments) check(block, argument);
      } else if (auto* nest = std::get_if<loop::For>(&statement)) {
        add_checks(nest->body);
      } else if (auto* branch = std::get_if<loop::If>(&statement)) {
        add_checks(branch->then);
        add_checks(branch->otherwise);
      }
      block.push_back(std::move(statement));
    }
  }

 private:
  void check(loop::Block& block, const loop::Call::Argument& argument) {
    Dim last = argument.index;
    for (size_t axis = 0; axis < argument.sizes.size(); ++axis) {
      const Dim stride = axis < argument.strides.size() ? argument.strides[axis] : 1;
      last = last + stride * (argument.sizes[axis] - 1);
    }
    check(block, argument.buffer, argument.index, {});
    check(block, argument.buffer, last, {});
  }

  void check(loop::Block& block, loop::BufferId buffer, const Dim& index,
             std::optional<loop::Value> predicate) {
    const auto number = [&](const Dim& dim) {
      const loop::Value result{kernel_.value_count++, DType::I64};
      block.emplace_back(loop::IndexValue{result, dim});
      return result;
    };
    const auto truth = [&](Op op, std::vector<loop::Value> operands) {
      const loop::Value result{kernel_.value_count++, DType::Bool};
      block.emplace_back(loop::Compute{result, op, std::move(operands)});
      return result;
    };
    const loop::Value position = number(index);
    loop::Value holds =
        truth(Op::And, {truth(Op::Less, {number(-1), position}),
                        truth(Op::Less, {position, number(kernel_.buffers[buffer].size)})});
    if (predicate) holds = truth(Op::Or, {holds, truth(Op::Not, {*predicate})});
    block.emplace_back(loop::Require{holds});
  }

  loop::Kernel& kernel_;
};

}  // namespace

loop::Kernel with_bounds_checks(loop::Kernel kernel) {
  BoundsChecker(kernel).add_checks(kernel.body);
  return kernel;
}

}  // namespace tenon::cpu
