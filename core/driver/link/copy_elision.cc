#include "tenon/driver/copy_elision.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace tenon::driver {
namespace {

class CopyElider {
  using Role = Program::Buffer::Role;

 public:
  explicit CopyElider(LinkedProgram& program)
      : program_(program),
        loops_(enclosing_loops(program)),
        merged_into_(program.buffers.size()),
        uses_(program.buffers.size()) {
    std::iota(merged_into_.begin(), merged_into_.end(), 0);
    for (size_t step = 0; step < program.steps.size(); ++step) {
      if (const auto* swap = std::get_if<LinkedProgram::Swap>(&program.steps[step])) {
        add_swap(swap->first, swap->second, step);
      } else {
        for_each_buffer(program.steps[step], [&](size_t buffer) { uses_[buffer].insert(step); });
      }
    }
    for (const auto& state : program.states)
      add_swap(state.current, state.next, program.steps.size());
  }

  void run() {
    // Once a loop updates its value in place, the copies into it and out of it can go too.
    for (bool has_merged = true; std::exchange(has_merged, false);) {
      for (size_t step = 0; step < program_.steps.size(); ++step) has_merged |= try_merge(step);
    }
    const auto rename = [&](size_t& buffer) { buffer = find(buffer); };
    for (LinkedProgram::Step& step : program_.steps) for_each_buffer(step, rename);
    for (LinkedProgram::State& state : program_.states) rename(state.current), rename(state.next);
    remove_idle_steps();
  }

 private:
  // A value that is carried from one iteration, or one run, to the next.
  struct Swap {
    size_t current = 0;
    size_t next = 0;
    size_t step = 0;
  };

  void add_swap(size_t current, size_t next, size_t step) {
    swaps_[current] = swaps_[next] = {current, next, step};
  }

  size_t find(size_t buffer) const {
    while (merged_into_[buffer] != buffer) buffer = merged_into_[buffer];
    return buffer;
  }

  // The last step of the innermost loop around a step, or else the end of the program.
  size_t scope_of(size_t step) const {
    return step < loops_.size() && loops_[step] ? loops_[step]->last : loops_.size();
  }

  bool copies(size_t step, size_t from, size_t to) const {
    const auto* copy = std::get_if<LinkedProgram::Copy>(&program_.steps[step]);
    return copy != nullptr && !copy->offset && find(copy->source) == from &&
           find(copy->destination) == to;
  }

  // A branch is a jump over its first arm, which ends in a jump over the second.
  bool are_in_two_arms(size_t first, size_t second) const {
    const auto target_of = [&](size_t step) -> size_t {
      const auto* jump = std::get_if<LinkedProgram::Jump>(&program_.steps[step]);
      return jump != nullptr && jump->distance > 1 ? step + jump->distance : 0;
    };
    return std::ranges::any_of(std::views::iota(size_t{0}, first), [&](size_t start) {
      const size_t middle = target_of(start);
      return first < middle && middle <= second && second < target_of(middle - 1) &&
             std::get<LinkedProgram::Jump>(program_.steps[middle - 1]).condition == 1;
    });
  }

  // Whether what `from` holds is needed after the step, in this iteration or a later one.
  bool is_needed_after(size_t step, size_t from, size_t to) const {
    const auto swap = swaps_.find(from);
    const bool is_carried = swap != swaps_.end();
    if (is_carried && (swap->second.next == from || swap->second.step < step)) return true;
    if (scope_of(is_carried ? swap->second.step : *uses_[from].begin()) != scope_of(step))
      return true;
    const auto end = is_carried ? uses_[from].upper_bound(swap->second.step) : uses_[from].end();
    // The other arm of a branch may make the same copy.
    return std::any_of(uses_[from].upper_bound(step), end, [&](size_t use) {
      return !copies(use, from, from) && !(copies(use, from, to) && are_in_two_arms(step, use));
    });
  }

  bool try_merge(size_t step) {
    const auto* copy = std::get_if<LinkedProgram::Copy>(&program_.steps[step]);
    if (copy == nullptr || copy->offset) return false;
    const size_t from = find(copy->source);
    const size_t to = find(copy->destination);
    const LinkedProgram::Buffer& source = program_.buffers[from];
    const LinkedProgram::Buffer& destination = program_.buffers[to];
    const bool ends_a_swap = swaps_.contains(from) && swaps_.at(from).next == to;
    // Neither the caller's memory nor another carried value's may hold a carried value.
    const bool outlives =
        swaps_.contains(to) || (swaps_.contains(from) && destination.role == Role::Output);
    if (from == to || source.role != Role::Temporary || source.memory != destination.memory ||
        source.bytes != destination.bytes || (outlives && !ends_a_swap) ||
        in_place_states_.contains(from) || *uses_[to].begin() != step ||
        is_needed_after(step, from, to)) {
      return false;
    }
    if (ends_a_swap) {
      if (swaps_.at(from).step == program_.steps.size()) in_place_states_.insert(from);
      swaps_.erase(from);
      swaps_.erase(to);
    }
    const auto [kept, gone] =
        destination.role == Role::Output ? std::pair(to, from) : std::pair(from, to);
    merged_into_[gone] = kept;
    uses_[kept].merge(uses_[gone]);
    return true;
  }

  void remove_idle_steps() {
    std::vector<LinkedProgram::Step>& steps = program_.steps;
    const auto is_idle = [](const LinkedProgram::Step& step) {
      const auto* copy = std::get_if<LinkedProgram::Copy>(&step);
      const auto* swap = std::get_if<LinkedProgram::Swap>(&step);
      return (copy != nullptr && copy->source == copy->destination) ||
             (swap != nullptr && swap->first == swap->second);
    };
    std::vector<int64_t> positions{0};
    for (const auto& step : steps) positions.push_back(positions.back() + (is_idle(step) ? 0 : 1));
    for (size_t step = 0; step < steps.size(); ++step) {
      auto* jump = std::get_if<LinkedProgram::Jump>(&steps[step]);
      if (jump != nullptr) jump->distance = positions[step + jump->distance] - positions[step];
    }
    std::erase_if(steps, is_idle);
  }

  LinkedProgram& program_;
  std::vector<std::optional<Block>> loops_;
  // By buffer.
  std::vector<size_t> merged_into_;
  std::vector<std::set<size_t>> uses_;  // Steps, but for swaps.
  std::map<size_t, Swap> swaps_;
  // State that is updated in place. The next run needs it.
  std::set<size_t> in_place_states_;
};

}  // namespace

void elide_copies(LinkedProgram& program) { CopyElider(program).run(); }

}  // namespace tenon::driver
