#include "tenon/runtime/state.h"

#include "tenon/abi/error.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {

State::State(const artifact::ProgramT& program)
    : program_(program), sizes_(program.states.empty() ? 0 : program.dims.size()) {
  std::set<uint32_t> needed_again;
  for (const auto& state : program.states) {
    if (!state->grows) needed_again.insert(state->current);
  }
  for (const auto& step : program.steps) {
    for (const artifact::Argument& access : accesses(*step)) {
      is_overwritten_ |= access.written() && needed_again.contains(access.slice());
    }
  }
}

void State::reset() {
  is_spoilt_ = false;
  is_new_ = true;
  length_ = 0;
}

void State::rewind(int64_t length) {
  for (const auto& state : program_.states) {
    if (state->grows) continue;
    fail(
        "the state '{}' keeps no history, so it cannot be rewound; reset the session and run again "
        "from the start",
        state->tensor->name);
  }
  if (length < 0 || length > length_)
    fail("cannot rewind to {} positions: the state holds {}", length, length_);
  length_ = length;
  if (length == 0) reset();
}

void State::start(const DimValues& dims) {
  if (is_spoilt_) fail("a run failed after it had changed the state; reset the session");
  for (const auto& state : program_.states) {
    for (const uint32_t dim : state->tensor->shape) {
      if (is_new_ || sizes_[dim] == dims[dim]) continue;
      fail(
          "the state '{}' has {} = {}, but these inputs make that {}; reset the session to change "
          "it",
          state->tensor->name, spell_dim(program_, dim), sizes_[dim], dims[dim]);
    }
  }
  is_spoilt_ = is_overwritten_;
}

void State::finish(const DimValues& dims, std::span<uint32_t> holders, bool is_enqueued) {
  for (const auto& state : program_.states) {
    std::swap(holders[state->current], holders[state->next]);
    for (const uint32_t dim : state->tensor->shape) sizes_[dim] = dims[dim];
  }
  if (program_.length != -1) length_ = std::max<int64_t>(dims[program_.next_length], 0);
  is_spoilt_ = is_new_ = false;
  is_unconfirmed_ = is_enqueued && !program_.states.empty();
}

}  // namespace tenon::runtime
