// Kernels in which each result is computed on its own.
#include <algorithm>
#include <bit>

#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

using sdk::KernelWriter;

constexpr int64_t kLongChain = 12;

// The elements of a shape, each of which is computed and then stored.
struct Elements {
  Shape shape;
  std::function<loop::Value(KernelWriter&, const Index&, loop::Predicate)> compute;
  // Where they start in the subject. Empty is its start.
  Index origin;
  // How many times each one's inner loops run.
  int64_t repeats = 1;

  void store(KernelWriter& writer, Index index, loop::Value value, loop::Predicate inside) const {
    for (size_t axis = 0; axis < origin.size(); ++axis) index[axis] = origin[axis] + index[axis];
    writer.write_result(index, value, inside);
  }
  void write(KernelWriter& writer, const Index& index) const {
    store(writer, index, compute(writer, index, {}), {});
  }
};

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
Run choose_run(const KernelWriter& writer, const Elements& elements) {
  const Shape& shape = elements.shape;
  Index outer;
  for (Run run;; ++run.first) {
    const Symbol position = variable_over(element_count(std::span(shape).subspan(run.first)));
    run.accesses = writer.probe(position, [&](KernelWriter& trial) {
      elements.write(trial, with_run(outer, position, shape));
    });
    if (run.accesses.contiguous || run.first == shape.size() ||
        element_count(std::span(shape).subspan(run.first + 1)) == 1) {
      return run;
    }
    outer.emplace_back(variable_over(shape[run.first]));
  }
}

// The axis, of at least half a vector, along which the elements are computed from memory in order.
std::optional<size_t> axis_of_source(const KernelWriter& writer, const Elements& elements,
                                     size_t before, int64_t lanes) {
  for (size_t axis = before; axis-- > 0;) {
    const auto compute = [&](KernelWriter& trial, const Index& index) {
      return elements.compute(trial, index, {});
    };
    if (2 * typical_length(elements.shape[axis]) >= lanes &&
        accesses_along(writer, elements.shape, axis, compute).contiguous) {
      return axis;
    }
  }
  return std::nullopt;
}

// Reads vectors along `axis`, and writes them along the last. If that is short, as a filter's taps
// are, they are written along all the axes after `axis`.
void write_transposed(KernelWriter& writer, const Elements& elements, size_t axis, int64_t lanes) {
  const bool merges = 2 * typical_length(elements.shape.back()) < lanes && elements.origin.empty();
  const size_t last = merges ? axis + 1 : elements.shape.size() - 1;
  Shape shape(elements.shape.begin(), elements.shape.begin() + static_cast<int64_t>(last));
  shape.push_back(element_count(std::span(elements.shape).subspan(last)));
  // A block is whole cache lines both ways, and few enough of them to stay in the cache.
  const int64_t block = 4 * lanes;
  Shape blocks = shape;
  for (Dim* extent : {&blocks[axis], &blocks.back()}) *extent = ceil_div(*extent, block);
  const int64_t size = most(min(shape[axis], block)) * most(min(shape.back(), block));
  for_each_point(writer.builder(), blocks, size / 2, [&](const Index& point) {
    const auto at = [&](const Dim& row, const Dim& column) {
      Index index = point;
      index[axis] = point[axis] * block + row;
      index.pop_back();
      return with_run(index, point.back() * block + column, elements.shape);
    };
    const MatrixSource source{writer.subject().type.dtype,
                              min(shape[axis] - point[axis] * block, block),
                              min(shape.back() - point.back() * block, block),
                              [&](const Dim& row, const Dim& column, loop::Predicate inside) {
                                return elements.compute(writer, at(row, column), inside);
                              },
                              true};
    copy_matrix(writer.builder(), lanes, source,
                [&](const Dim& row, const Dim& column, loop::Value value, loop::Predicate inside) {
                  elements.store(writer, at(row, column), value, inside);
                });
  });
}

void write_along(KernelWriter& writer, const Elements& elements, const Run& run, int64_t lanes) {
  loop::Builder& b = writer.builder();
  const Shape& shape = elements.shape;
  const int64_t repeats = elements.repeats;
  const Dim length = element_count(std::span(shape).subspan(run.first));
  const int64_t longest = typical_length(length);

  // Several vectors at once hide the latency of a long chain of operations.
  if (repeats > 1 ||
      (run.accesses.contiguous && run.accesses.operations >= kLongChain && longest >= 16 * lanes))
    lanes = std::clamp<int64_t>(std::bit_floor<uint64_t>(longest), lanes, 4 * lanes);
  // Scalar code beats vectors that are mostly empty.
  if (2 * longest < lanes) lanes = 1;

  Shape extents(shape.begin(), shape.begin() + static_cast<int64_t>(run.first));
  extents.push_back(ceil_div(length, lanes));
  const int64_t cycles =
      repeats * (2 + run.accesses.operations / 2 + (run.accesses.contiguous ? 0 : lanes));
  for_each_point(b, extents, cycles, [&](const Index& point) {
    vector_at(b, point.back(), lanes, length, [&](const Dim& position) {
      elements.write(writer, with_run({point.begin(), point.end() - 1}, position, shape));
    });
  });
}

void write_each(const Job& job, const Elements& elements) {
  KernelWriter writer = job.writer();
  const int64_t lanes = job.machine.lanes(writer.subject().type.dtype);
  const Run run = choose_run(writer, elements);
  // A square repeats the work on an element once for each lane.
  const bool may_transpose = !run.accesses.contiguous && elements.repeats == 1 &&
                             run.accesses.operations < kLongChain &&
                             run.first + 1 == elements.shape.size();
  const auto axis =
      may_transpose ? axis_of_source(writer, elements, run.first, lanes) : std::nullopt;
  if (axis) {
    write_transposed(writer, elements, *axis, lanes);
  } else {
    write_along(writer, elements, run, lanes);
  }
  launch(std::move(writer));
}

// Stores an operand in the subject, from `origin` on.
void write_operand(const Job& job, size_t operand, const Index& origin) {
  const Shape& shape = job.program.graph()[job.subject().operands[operand]].type.shape;
  if (element_count(shape) == 0 || job.group.parts_in_place.contains(operand)) return;
  write_each(job, {shape,
                   [&](KernelWriter& writer, const Index& index, loop::Predicate inside) {
                     return writer.read_operand(operand, index, inside);
                   },
                   origin});
}

}  // namespace

void write_map(const Job& job) {
  const Graph& graph = job.program.graph();
  const Node& subject = job.subject();
  int64_t repeats = 1;
  if (class_of(subject.op) == OpClass::Reduction) {
    repeats = typical_length(
        element_count(permute(graph[subject.operands[0]].type.shape, subject.ints("axes"))));
  }
  write_each(job, {subject.type.shape, &KernelWriter::compute_subject, {}, repeats});
}

void write_copy(const Job& job) { write_operand(job, 0, {}); }

void write_concat(const Job& job) {
  const Node& concat = job.subject();
  const int64_t axis = concat.integer("axis");
  Index origin(concat.type.shape.size());
  for (size_t part = 0; part < concat.operands.size(); ++part) {
    write_operand(job, part, origin);
    origin[axis] = origin[axis] + job.program.graph()[concat.operands[part]].type.shape[axis];
  }
}

void write_framed(const Job& job) {
  const Node& pad = job.subject();
  const Shape& low = pad.dims("low");
  write_operand(job, 0, low);

  KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();
  const Shape& inner = writer.operand_type(0).shape;
  const Shape& shape = pad.type.shape;
  const size_t across = shape.size() - 2;
  const int64_t lanes = job.machine.lanes(pad.type.dtype);
  const Dim frame = (shape[across] - inner[across]) * shape.back();
  for_each_point(
      b, sdk::leading(shape, 2), typical_count(frame) / lanes + 8, [&](const Index& row) {
        const auto fill = [&](const Dim& first, const Dim& count) {
          b.vectorized(lanes, count * shape.back(), [&](const Dim& position, const Dim&) {
            writer.write_result(with_run(row, first * shape.back() + position, shape),
                                writer.read_operand(1, {}));
          });
        };
        loop::Value is_inside = b.literal(DType::Bool, int64_t{1});
        for (size_t axis = 0; axis < row.size(); ++axis) {
          is_inside = b.compute(Op::And, {is_inside, b.within(row[axis] - low[axis], inner[axis])});
        }
        b.branch(
            is_inside,
            [&] {
              fill(0, low[across]);
              fill(low[across] + inner[across], pad.dims("high")[across]);
            },
            [&] { fill(0, shape[across]); });
      });
  launch(std::move(writer));
}

}  // namespace tenon::cpu
