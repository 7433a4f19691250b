#include "tenon/sdk/gpu/reduction.h"

#include <algorithm>

#include "tenon/ir/semantics.h"
#include "tenon/sdk/gpu/rows.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {

Parts::Parts(const Job& job, const Dim& length, int64_t span)
    : job_(job), length_(length), span_(span) {
  if (most(length) <= span) return;
  const TensorType& type = job.subject().type;
  // A product of open sizes is less than its bounds say, and the run checks that.
  count_ = min(ceil_div(length, span), parts(most(length), span));
  partials_ = job.program.add_temporary(type.dtype, count_ * element_count(type.shape));
}

Dim Parts::steps(const Dim& part, int64_t step) const {
  return min(ceil_div(length_, step) - part * (span_ / step), span_ / step);
}

void Parts::write(KernelWriter& writer, const Dim& part, const Index& index, loop::Value value,
                  loop::Predicate predicate) const {
  if (!partials_) {
    writer.write_result(index, value, predicate);
    return;
  }
  const Shape& shape = job_.subject().type.shape;
  writer.builder().store(writer.output(*partials_),
                         part * element_count(shape) + flatten_index(index, shape), value,
                         predicate);
}

void Parts::combine(Program::Launch& launch, Op combiner) const {
  if (!partials_) return;
  launch.label = std::string(name_of(job_.subject().op)) + "_parts";
  const Dim results = element_count(job_.subject().type.shape);
  const auto read = [&](KernelWriter& writer, const Dim& row, const Dim& part) {
    return writer.builder().load(writer.input(*partials_), part * results + row);
  };
  write_reduction(job_, {combiner, count_, results == 1, read, 4, true});
}

void write_reduction(const Job& job, const Reduction& reduction) {
  const TensorType& type = job.subject().type;
  const auto is_not_one = [](const Dim& extent) { return extent != 1; };
  const auto last = std::ranges::find_if(type.shape.rbegin(), type.shape.rend(), is_not_one);
  const Rows rows{element_count(type.shape), reduction.length, reduction.contiguous,
                  reduction.widest_vector, last != type.shape.rend() ? *last : 1};
  const RowTiling tiling = choose_reduction(rows, job.limits);
  const Parts parts(job, rows.length, tiling.span());
  RowTeams teams(job, rows, tiling);
  loop::Builder& b = teams.groups.b;
  KernelWriter& writer = teams.groups.writer;
  const Op combiner = reduction.combiner;

  Program::Launch& launch = teams.launch(parts.count(), [&](const Dim& part) {
    const Scalar identity = identity_of(combiner, type.dtype);
    const Registers totals(b, type.dtype, tiling.rows, identity);
    const Dim steps = parts.steps(part, tiling.team * tiling.width);
    for_each_in_batches(b, steps, tiling.batch, [&](const Dim& step, loop::Value is_real) {
      const RowTeams::Place place = teams.nearest_place(part * tiling.steps + step);
      const loop::Value counts = b.compute(Op::And, {is_real, place.is_in_row});
      for (int64_t lane = 0; lane < tiling.width; ++lane) {
        for (int64_t i = 0; i < tiling.rows; ++i) {
          const loop::Value x = reduction.element(writer, place.row + i, place.first + lane);
          totals.combine(i, combiner,
                         b.compute(Op::Select, {counts, x, b.literal(type.dtype, identity)}));
        }
      }
    });
    const std::vector<loop::Value> results = teams.team.reduce(combiner, totals.all());
    b.branch(b.compute(Op::And, {teams.row_exists(), b.less(teams.team.member(), 1)}), [&] {
      for (int64_t i = 0; i < tiling.rows; ++i) {
        parts.write(writer, part, unflatten_index(teams.row() + i, type.shape), results[i]);
      }
    });
  });
  if (reduction.is_later_stage) launch.flops = rows.count * rows.length;
  parts.combine(launch, combiner);
}

void write_reduce(const Job& job) {
  const Node& node = job.subject();
  const Shape& shape = job.operand_shape(0);
  const Ints axes = node.ints("axes");
  const Shape reduced = permute(shape, axes);

  // Rows lie along memory if the axis that does is reduced. That may not be the operand's last.
  const auto read = [](KernelWriter& writer, const Index& index) {
    return writer.read_operand(0, index);
  };
  std::optional<size_t> fastest;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!fastest) fastest = axis;
    if (!job.probe(shape, axis, read).contiguous) continue;
    fastest = axis;
    break;
  }
  write_reduction(
      job, {combiner_of(node.op), element_count(reduced), fastest && node.type.shape[*fastest] == 1,
            [&](KernelWriter& writer, const Dim& row, const Dim& position) {
              Index index = unflatten_index(row, node.type.shape);
              const Index inner = unflatten_index(position, reduced);
              for (size_t i = 0; i < axes.size(); ++i) index[axes[i]] = inner[i];
              return read(writer, index);
            },
            widest_vector(source_dtype(job.graph(), node.operands[0]), job.limits)});
}

}  // namespace tenon::sdk::gpu
