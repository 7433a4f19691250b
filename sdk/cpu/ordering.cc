// Running totals and scatters. One thread takes a row in order, which is less work than the
// decompositions' independent steps.
#include <algorithm>

#include "tenon/ir/semantics.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

// Lanes go along the last axis, unless that is the one to be walked, or is too short for them.
int64_t lanes_across(const Job& job, const Shape& shape, int64_t axis) {
  const int64_t lanes = job.machine.lanes(job.subject().type.dtype);
  return axis + 1 == std::ssize(shape) || 2 * typical_length(shape.back()) < lanes ? 1 : lanes;
}

}  // namespace

void write_running_total(const Job& job) {
  const Node& node = job.subject();
  const Shape& shape = node.type.shape;
  const int64_t axis = node.integer("axis");
  const Op combiner = combiner_of(node.op);
  // In float32, a long total would grow until its rounding ate into each term.
  const bool widens = combiner == Op::Add && is_float(node.type.dtype);
  const DType dtype = widens ? DType::F64 : node.type.dtype;
  int64_t lanes = lanes_across(job, shape, axis);
  // Each step waits for the one before, unless there are several vectors.
  if (lanes > 1 && typical_length(shape.back()) >= 8 * lanes) lanes *= 4;
  sdk::KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();

  Shape rows = shape;
  rows[axis] = 1;
  const Dim width = std::exchange(rows.back(), ceil_div(rows.back(), lanes));
  for_each_point(b, rows, 4 * typical_length(shape[axis]), [&](Index index) {
    vector_at(b, Dim(index.back()), lanes, width, [&, index](const Dim& column) mutable {
      index.back() = column;
      const loop::BufferId total = b.allocate(loop::Scope::Register, dtype, 1);
      b.store(total, 0, b.literal(dtype, identity_of(combiner, dtype)));
      b.serial("along", shape[axis], [&](const Dim& position) {
        index[axis] = position;
        const loop::Value term = b.convert(Op::Cast, writer.read_operand(0, index), dtype);
        const loop::Value sum = b.compute(combiner, {b.load(total, 0), term});
        b.store(total, 0, sum);
        writer.write_result(index, b.convert(Op::Cast, sum, node.type.dtype));
      });
    });
  });
  launch(std::move(writer));
}

void write_updates(const Job& job) {
  sdk::KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();
  const Shape& updates = writer.operand_type(2).shape;
  const int64_t lanes = lanes_across(job, updates, job.subject().integer("axis"));
  for_each_point(b, sdk::leading(updates, 1), typical_length(updates.back()) / lanes + 4,
                 [&](const Index& row) {
                   b.vectorized(lanes, updates.back(), [&](const Dim& column, const Dim&) {
                     sdk::write_update(writer, sdk::extended(row, {column}));
                   });
                 });
  launch(std::move(writer));
}

void write_scatter(const Job& job) {
  // A task takes every update for so many columns, so no two tasks write the same element.
  constexpr int64_t kVectorsPerTask = 16;
  const Node& node = job.subject();
  const int64_t axis = node.integer("axis");
  sdk::KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();
  const Shape& updates = writer.operand_type(2).shape;
  if (element_count(updates) == 0) return;
  const loop::BufferId result = writer.output(job.program.storage_of(job.group.root));
  const auto update = [&](Index index) {
    const loop::Value given =
        writer.read_operand(1, broadcast_index(index, writer.operand_type(1).shape));
    loop::Value value = writer.read_operand(2, index);
    index[axis] = checked_position(b, given, node.type.shape[axis]);
    const Dim place = flatten_index(index, node.type.shape);
    const loop::Value exists = b.less(0, node.type.shape[axis]);
    if (node.op != Op::Scatter) {
      value = b.compute(combiner_of(node.op), {b.load(result, place, exists), value});
    }
    b.store(result, place, value, exists);
  };

  const int64_t lanes = lanes_across(job, updates, axis);
  const int64_t block = lanes * kVectorsPerTask;
  Shape blocks = updates;
  blocks[axis] = 1;
  const Dim width = std::exchange(blocks.back(), ceil_div(blocks.back(), block));
  for_each_point(
      b, blocks, kVectorsPerTask * typical_length(updates[axis]), [&](const Index& point) {
        const Dim first = point.back() * block;
        b.serial("update", updates[axis], [&](const Dim& position) {
          b.vectorized(lanes, min(width - first, block), [&](const Dim& column, const Dim&) {
            Index index = point;
            index.back() = first + column;
            index[axis] = position;
            update(index);
          });
        });
      });
  launch(std::move(writer)).label = name_of(node.op);
}

}  // namespace tenon::cpu
