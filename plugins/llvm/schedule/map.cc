// Kernels in which each result is computed on its own.
#include <algorithm>
#include <bit>

#include "schedule/tasks.h"
#include "schedule/templates.h"

namespace tenon::cpu {
namespace {

using sdk::KernelWriter;
using WriteElement = std::function<void(KernelWriter&, const Index&)>;

// The axes from `first` on, taken as one.
struct Run {
  size_t first = 0;
  KernelWriter::Accesses accesses;
};

Index with_run(Index outer, const Dim& position, const Shape& shape) {
  const Index inner = unflatten_index(position, std::span(shape).subspan(outer.size()));
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

// The longest run along which memory is read and written contiguously, or else the last axis that
// is longer than 1.
Run choose_run(const KernelWriter& writer, const Shape& shape, const WriteElement& write) {
  const auto variable = [](const Dim& extent) {
    return Symbol::fresh("i", {0, std::max<int64_t>(extent.bounds().max - 1, 0)});
  };
  Index outer;
  for (Run run;; ++run.first) {
    const Symbol position = variable(element_count(std::span(shape).subspan(run.first)));
    run.accesses = writer.probe(
        position, [&](KernelWriter& trial) { write(trial, with_run(outer, position, shape)); });
    if (run.accesses.contiguous || run.first == shape.size() ||
        element_count(std::span(shape).subspan(run.first + 1)) == 1) {
      return run;
    }
    outer.emplace_back(variable(shape[run.first]));
  }
}

// `repeats` is how many times each result's inner loops run.
void write_each(const Job& job, const Shape& shape, int64_t repeats, const WriteElement& write) {
  KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();
  const Run run = choose_run(writer, shape, write);
  const Dim length = element_count(std::span(shape).subspan(run.first));
  const int64_t longest = length.bounds().max;

  int64_t lanes = job.machine.lanes(writer.subject().type.dtype);
  // Several vectors at once hide the latency of a reduction's chain of additions.
  if (repeats > 1) lanes = std::clamp<int64_t>(std::bit_floor<uint64_t>(longest), lanes, 4 * lanes);
  // Scalar code beats vectors that are mostly empty.
  if (2 * longest < lanes) lanes = 1;

  Shape extents(shape.begin(), shape.begin() + static_cast<int64_t>(run.first));
  extents.push_back(ceil_div(length, lanes));
  const int64_t cycles =
      repeats * (2 + run.accesses.operations / 2 + (run.accesses.contiguous ? 0 : lanes));
  for_each_point(b, extents, cycles, [&](const Index& point) {
    vector_at(b, point.back(), lanes, length, [&](const Dim& position) {
      write(writer, with_run({point.begin(), point.end() - 1}, position, shape));
    });
  });
  launch(std::move(writer));
}

}  // namespace

void write_map(const Job& job) {
  const Graph& graph = job.program.graph();
  const Node& subject = job.subject();
  int64_t repeats = 1;
  if (class_of(subject.op) == OpClass::Reduction) {
    repeats = element_count(permute(graph[subject.operands[0]].type.shape, subject.ints("axes")))
                  .bounds()
                  .max;
  }
  write_each(job, subject.type.shape, repeats, [](KernelWriter& writer, const Index& index) {
    writer.write_result(index, writer.compute_subject(index));
  });
}

void write_copy(const Job& job) {
  write_each(job, job.subject().type.shape, 1, [](KernelWriter& writer, const Index& index) {
    writer.write_result(index, writer.read_operand(0, index));
  });
}

void write_concat(const Job& job) {
  const Node& concat = job.subject();
  const int64_t axis = concat.integer("axis");
  Dim start = 0;
  for (size_t part = 0; part < concat.operands.size(); ++part) {
    const Shape& shape = job.program.graph()[concat.operands[part]].type.shape;
    if (shape[axis] == 0) continue;
    write_each(job, shape, 1, [&](KernelWriter& writer, const Index& index) {
      Index placed = index;
      placed[axis] = start + index[axis];
      writer.write_result(placed, writer.read_operand(part, index));
    });
    start = start + shape[axis];
  }
}

}  // namespace tenon::cpu
