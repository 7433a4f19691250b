// The frame of every GPU kernel: its grid, its threads, and its way into the program.
#pragma once

#include "tenon/sdk/gpu/limits.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::sdk::gpu {

class TunedTilings;

inline Math math_of(const Limits& limits) {
  return limits.has_math_library ? Math::Native : Math::SpelledOut;
}

// One fused group, for one of the SDK's templates to write.
struct Job {
  ProgramBuilder& program;
  const Group& group;
  const Limits& limits;
  TunedTilings& tilings;

  const Graph& graph() const { return program.graph(); }
  const Node& subject() const { return graph()[group.subject()]; }
  const Shape& operand_shape(size_t operand) const {
    return graph()[subject().operands[operand]].type.shape;
  }
  KernelWriter writer() const { return {program, group, math_of(limits)}; }

  // What `read` does as it steps along one axis of `shape`.
  KernelWriter::Accesses probe(
      const Shape& shape, size_t axis,
      const std::function<loop::Value(KernelWriter&, const Index&)>& read) const;
};

// Writes one kernel.
class Workgroups {
 public:
  // `size` is the number of threads in a workgroup.
  Workgroups(ProgramBuilder& program, const Group& group, const Limits& device, int64_t size);
  Workgroups(const Job& job, int64_t size) : Workgroups(job.program, job.group, job.limits, size) {}

  // Launches a workgroup for each point of `extents`. Neighbours along the last axis run together.
  Program::Launch& launch(const Shape& extents, const std::function<void(const Index&)>& body);
  // Launches a thread for each position in [0, count). `body` must hold no barrier.
  Program::Launch& launch_threads(const Dim& count, const std::function<void(const Dim&)>& body);

  const Limits& limits;
  KernelWriter writer;
  loop::Builder& b;
  const int64_t threads;
  const Dim thread;
};

// Runs the steps [0, count) in unrolled batches, so that a thread has the loads of a whole batch in
// flight. To need no branch, it fills the last batch with the last step, and `is_real` is false.
void for_each_in_batches(loop::Builder& builder, const Dim& count, int64_t batch,
                         const std::function<void(const Dim& step, loop::Value is_real)>& body);

// A few values that a thread keeps across loops and branches.
class Registers {
 public:
  Registers(loop::Builder& builder, DType dtype, int64_t count, Scalar initial);
  Registers(loop::Builder& builder, const std::vector<loop::Value>& initial);

  std::vector<loop::Value> all() const;
  void set_all(const std::vector<loop::Value>& values) const;
  loop::Value operator[](const Dim& i) const { return b_.load(buffer_, i); }
  void set(const Dim& i, loop::Value value) const { b_.store(buffer_, i, value); }
  void combine(const Dim& i, Op op, loop::Value value) const {
    set(i, b_.compute(op, {(*this)[i], value}));
  }

 private:
  loop::Builder& b_;
  int64_t count_;
  loop::BufferId buffer_;
};

}  // namespace tenon::sdk::gpu
