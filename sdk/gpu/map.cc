// Kernels in which each result is computed on its own.
#include <algorithm>

#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/in_place.h"

namespace tenon::sdk::gpu {
namespace {

using ReadElement = std::function<loop::Value(KernelWriter&, const Index&)>;

// The elements of `shape`, each of which is a result once `origin` is added to its index.
struct Elements {
  Shape shape;
  Index origin;
  ReadElement read;

  void write(KernelWriter& writer, Index index, loop::Value value) const {
    for (size_t axis = 0; axis < origin.size(); ++axis) index[axis] = index[axis] + origin[axis];
    writer.write_result(index, value);
  }
};

// Neighbouring threads write neighbouring vectors.
void write_in_order(const Job& job, const Elements& elements, int64_t width) {
  const Dim count = floor_div(element_count(elements.shape), width);
  Workgroups groups(job, choose_threads(most(count), job.limits));
  groups.launch_threads(count, [&](const Dim& position) {
    for (int64_t lane = 0; lane < width; ++lane) {
      const Index index = unflatten_index(position * width + lane, elements.shape);
      elements.write(groups.writer, index, elements.read(groups.writer, index));
    }
  });
}

// A square tile is read along one axis and written along another, by way of shared memory.
void write_transposed(const Job& job, const Elements& elements, size_t read_axis, size_t write_axis,
                      int64_t side) {
  const Shape& shape = elements.shape;
  Workgroups groups(job, choose_threads(side * side / 4, job.limits));
  loop::Builder& b = groups.b;
  // An odd pitch spreads a column over the banks.
  const int64_t pitch = side + 1;
  const loop::BufferId tile =
      b.allocate(loop::Scope::Shared, job.subject().type.dtype, side * pitch);

  Shape tiles = shape;
  for (const size_t axis : {read_axis, write_axis}) tiles[axis] = ceil_div(shape[axis], side);
  groups.launch(tiles, [&](const Index& point) {
    using Visit = std::function<void(const Index&, const Dim& fast, const Dim& slow)>;
    const auto sweep = [&](size_t fast_axis, size_t slow_axis, const Visit& visit) {
      b.loop(loop::LoopKind::Unrolled, "line", side * side / groups.threads, [&](const Dim& step) {
        const Index at = unflatten_index(step * groups.threads + groups.thread, Shape{side, side});
        Index index = point;
        index[slow_axis] = point[slow_axis] * side + at[0];
        index[fast_axis] = point[fast_axis] * side + at[1];
        b.branch(b.compute(Op::And, {b.less(index[slow_axis], shape[slow_axis]),
                                     b.less(index[fast_axis], shape[fast_axis])}),
                 [&] { visit(index, at[1], at[0]); });
      });
    };
    sweep(read_axis, write_axis, [&](const Index& index, const Dim& fast, const Dim& slow) {
      b.store(tile, slow * pitch + fast, elements.read(groups.writer, index));
    });
    b.barrier();
    sweep(write_axis, read_axis, [&](const Index& index, const Dim& fast, const Dim& slow) {
      elements.write(groups.writer, index, b.load(tile, fast * pitch + slow));
    });
  });
}

void write_each(const Job& job, const Elements& elements) {
  // Along a shorter axis, the caches do as well as a tile.
  constexpr int64_t kLeastSide = 16;
  constexpr int64_t kBytesForLargeTile = 16 << 10;
  // With fewer elements or more operations, a thread is better off with one element.
  constexpr int64_t kLeastForVectors = 1024;
  constexpr int64_t kMostOperationsForVectors = 128;

  const Shape& shape = elements.shape;
  const Dim count = element_count(shape);
  if (most(count) == 1) {
    write_in_order(job, elements, 1);
    return;
  }
  size_t last = shape.size() - 1;
  while (shape[last] == 1) --last;
  const KernelWriter::Accesses accesses = job.probe(shape, last, elements.read);
  for (size_t axis = last; !accesses.contiguous && axis-- > 0;) {
    const int64_t shorter = std::min(typical_length(shape[axis]), typical_length(shape[last]));
    if (shorter < kLeastSide || !job.probe(shape, axis, elements.read).contiguous) continue;
    const bool is_large = shorter > kLeastSide && job.limits.max_shared_bytes >= kBytesForLargeTile;
    write_transposed(job, elements, axis, last, is_large ? 2 * kLeastSide : kLeastSide);
    return;
  }
  const bool takes_vectors = accesses.contiguous && most(count) >= kLeastForVectors &&
                             accesses.operations <= kMostOperationsForVectors;
  write_in_order(job, elements, takes_vectors ? vector_width(count) : 1);
}

}  // namespace

void write_map(const Job& job) {
  write_each(job, {job.subject().type.shape, {}, [](KernelWriter& writer, const Index& index) {
                     return writer.compute_subject(index);
                   }});
}

void write_updates(const Job& job) {
  const Shape& updates = job.operand_shape(2);
  Workgroups groups(job, choose_threads(most(element_count(updates)), job.limits));
  groups.launch_threads(element_count(updates), [&](const Dim& position) {
    write_update(groups.writer, unflatten_index(position, updates));
  });
}

void write_concat(const Job& job) {
  const Node& concat = job.subject();
  const int64_t axis = concat.integer("axis");
  Index origin(concat.type.shape.size());
  for (size_t part = 0; part < concat.operands.size(); ++part) {
    const Shape& shape = job.operand_shape(part);
    if (shape[axis] == 0) continue;
    write_each(job, {shape, origin, [&](KernelWriter& writer, const Index& index) {
                       return writer.read_operand(part, index);
                     }});
    origin[axis] = origin[axis] + shape[axis];
  }
}

}  // namespace tenon::sdk::gpu
