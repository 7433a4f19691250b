// Running totals, sorts and scatters. One thread takes a row in order, which is less work than the
// decompositions' independent steps.
#include <algorithm>
#include <bit>

#include "tenon/ir/searches.h"
#include "tenon/ir/semantics.h"
#include "tenon/ir/type_rules.h"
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

// The best keys of a row so far, with the one that sorts last at the top.
class KeyHeap {
 public:
  struct Entry {
    loop::Value key;
    loop::Value position;
  };

  KeyHeap(loop::Builder& builder, loop::BufferId keys, loop::BufferId positions, Dim start,
          int64_t capacity, bool descending)
      : b_(builder),
        keys_(keys),
        positions_(positions),
        start_(std::move(start)),
        capacity_(capacity),
        descending_(descending) {}

  Entry at(const Dim& place) const {
    return {b_.load(keys_, start_ + place), b_.load(positions_, start_ + place)};
  }

  // Puts `entry` at `top` or as far below it as it belongs, among the first `size` places.
  void sift(const Entry& entry, const Dim& top, const Dim& size) const {
    const loop::BufferId gap = b_.allocate(loop::Scope::Register, DType::I64, 1);
    b_.store(gap, 0, b_.index_value(top));
    const auto levels = static_cast<int64_t>(std::bit_width<uint64_t>(capacity_)) - 1;
    b_.serial("level", levels, [&](const Dim&) {
      const Dim parent = place(b_.load(gap, 0));
      const Dim left = parent * 2 + 1;
      b_.branch(b_.less(left, size), [&] {
        const Dim right = min(left + 1, size - 1);
        const loop::Value is_right_later = precedes(at(left), at(right));
        const Dim child = place(
            b_.compute(Op::Select, {is_right_later, b_.index_value(right), b_.index_value(left)}));
        const Entry later = at(child);
        b_.branch(precedes(entry, later), [&] {
          put(parent, later);
          b_.store(gap, 0, b_.index_value(child));
        });
      });
    });
    put(place(b_.load(gap, 0)), entry);
  }

 private:
  Dim place(loop::Value value) const { return b_.bind("place", value, {0, capacity_ - 1}); }

  void put(const Dim& place, const Entry& entry) const {
    b_.store(keys_, start_ + place, entry.key);
    b_.store(positions_, start_ + place, entry.position);
  }

  loop::Value precedes(const Entry& a, const Entry& b) const {
    const loop::Value by_key = sorts_before(b_, a.key, b.key, descending_);
    const loop::Value may_tie = b_.compute(Op::Not, {sorts_before(b_, b.key, a.key, descending_)});
    const loop::Value by_position = b_.compute(Op::Less, {a.position, b.position});
    return b_.compute(Op::Or, {by_key, b_.compute(Op::And, {may_tie, by_position})});
  }

  loop::Builder& b_;
  loop::BufferId keys_;
  loop::BufferId positions_;
  Dim start_;
  int64_t capacity_;
  bool descending_;
};

}  // namespace

void write_running_total(const Job& job) {
  const Node& node = job.subject();
  const Shape& shape = node.type.shape;
  const int64_t axis = node.integer("axis");
  const Op combiner = combiner_of(node.op);
  // In float32, a long total would grow until its rounding ate into each term.
  const bool widens = combiner == Op::Add && is_float(node.type.dtype);
  const DType dtype = widens ? DType::F64 : node.type.dtype;
  const int64_t lanes = lanes_across(job, shape, axis);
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

void write_arg_sort(const Job& job) {
  const Shape& shape = job.subject().type.shape;
  const bool descending = job.subject().integer("descending") != 0;
  sdk::KernelWriter writer = job.writer();
  loop::Builder& b = writer.builder();
  const Dim& count = shape.back();
  const Dim& length = writer.operand_type(0).shape.back();
  const auto temporary = [&](DType dtype) {
    return writer.output(job.program.add_temporary(dtype, element_count(shape)));
  };
  const loop::BufferId keys = temporary(writer.operand_type(0).dtype);
  const loop::BufferId positions = temporary(DType::I64);

  const Shape rows = sdk::leading(shape, 1);
  for_each_point(b, rows, 8 * typical_length(length), [&](const Index& row) {
    const KeyHeap heap(b, keys, positions, flatten_index(row, rows) * count,
                       std::min(count.bounds().max, kMaxTensorBytes), descending);
    const auto read = [&](const Dim& position) {
      return KeyHeap::Entry{writer.read_operand(0, sdk::extended(row, {position})),
                            b.index_value(position)};
    };
    b.branch(b.less(0, count), [&] {
      b.serial("first", count,
               [&](const Dim& i) { heap.sift(read(count - 1 - i), count - 1 - i, count); });
      b.serial("rest", length - count, [&](const Dim& i) {
        const KeyHeap::Entry entry = read(count + i);
        b.branch(sorts_before(b, entry.key, heap.at(0).key, descending),
                 [&] { heap.sift(entry, 0, count); });
      });
      b.serial("out", count, [&](const Dim& i) {
        const Dim last = count - 1 - i;
        writer.write_result(sdk::extended(row, {last}), heap.at(0).position);
        heap.sift(heap.at(last), 0, last);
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
