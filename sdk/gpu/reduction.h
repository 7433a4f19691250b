// Reductions of any length, in as many stages as keep the device busy and each thread's loop short.
#pragma once

#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

// Each of the subject's elements is a row of `length` others, combined.
struct Reduction {
  Op combiner = Op::Add;
  Dim length;
  // As in Rows.
  bool contiguous = true;
  // `row` is the row-major position of the result.
  std::function<loop::Value(KernelWriter&, const Dim& row, const Dim& position)> element;
  // As in Rows.
  int64_t widest_vector = 4;
  // Whether the elements are the parts that an earlier launch wrote.
  bool is_later_stage = false;
};

void write_reduction(const Job& job, const Reduction& reduction);

// Where a kernel's results go, if its work along `length` is split into parts of `span`.
class Parts {
 public:
  Parts(const Job& job, const Dim& length, int64_t span);

  const Dim& count() const { return count_; }
  // The steps of `step` that a part takes.
  Dim steps(const Dim& part, int64_t step) const;
  void write(KernelWriter& writer, const Dim& part, const Index& index, loop::Value value,
             loop::Predicate predicate = {}) const;
  // Given the launch that wrote the parts, adds those that combine them, with the epilogue.
  void combine(Program::Launch& launch, Op combiner) const;

 private:
  const Job& job_;
  Dim length_;
  int64_t span_;
  Dim count_ = 1;
  // [part, result], if there are several parts.
  std::optional<Storage> partials_;
};

}  // namespace tenon::sdk::gpu
