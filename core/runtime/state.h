// What a session knows of its state, apart from the memory.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "tenon/runtime/dims.h"

namespace tenon::runtime {

class State {
 public:
  explicit State(const artifact::ProgramT& program);

  int64_t length() const { return length_; }
  // The caller sets the tensors that do not grow to zero.
  void reset();
  void rewind(int64_t length);

  // These two enclose the steps of a run. One that fails does not finish.
  void start(const DimValues& dims);
  void finish(const DimValues& dims, std::span<uint32_t> holders, bool is_enqueued);
  // The devices have ended their work. If that failed, an enqueued run may have been the cause.
  void settle(bool has_failed) {
    is_spoilt_ |= std::exchange(is_unconfirmed_, false) && has_failed;
  }

 private:
  const artifact::ProgramT& program_;
  // Whether a run that fails may have changed what the next one reads.
  bool is_overwritten_ = false;
  bool is_spoilt_ = false;
  bool is_unconfirmed_ = false;
  bool is_new_ = true;
  int64_t length_ = 0;
  // The dims of the last run that succeeded, by index; only those of the state's shapes are set.
  std::vector<int64_t> sizes_;
};

}  // namespace tenon::runtime
