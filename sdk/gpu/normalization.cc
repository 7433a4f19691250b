// Softmax and layer norm, which read each row once and keep it in a team's registers.
#include "tenon/ir/semantics.h"
#include "tenon/sdk/gpu/rows.h"
#include "tenon/sdk/gpu/templates.h"

namespace tenon::sdk::gpu {
namespace {

int64_t axis_of(const Node& node) {
  return node.op == Op::Softmax ? node.integer("axis") : std::ssize(node.type.shape) - 1;
}

Shape without_axis(const Node& node) {
  Shape shape = node.type.shape;
  shape[axis_of(node)] = 1;
  return shape;
}

class ResidentRow {
 public:
  explicit ResidentRow(const Job& job)
      : node_(job.subject()),
        rows_(normalized_rows(node_)),
        tiling_(choose_resident_rows(rows_, job.limits).value()),
        teams_(job, rows_, tiling_),
        b_(teams_.groups.b),
        values_(b_, node_.type.dtype, tiling_.steps * tiling_.width, 0.0) {}

  KernelWriter& writer() { return teams_.groups.writer; }
  loop::Value op(Op kind, const std::vector<loop::Value>& operands) {
    return writer().compute(kind, operands);
  }

  // `scale` runs once the row is loaded. The result is the row, as it then is, multiplied or
  // divided by its value.
  void write(Op scaling, const std::function<loop::Value()>& scale) {
    teams_.launch(1, [&](const Dim&) {
      for_each([&](const Index& index, const Dim& slot) {
        values_.set(slot, writer().read_operand(0, index));
      });
      const loop::Value factor = scale();
      for_each([&](const Index& index, const Dim& slot) {
        writer().write_result(index, op(scaling, {values_[slot], factor}));
      });
    });
  }

  // Combines `term` of each element, which may also change the element.
  loop::Value reduce(Op combiner, const std::function<loop::Value(loop::Value& element)>& term) {
    const DType dtype = node_.type.dtype;
    const Registers total(b_, dtype, 1, identity_of(combiner, dtype));
    for_each([&](const Index&, const Dim& slot) {
      const loop::Value before = values_[slot];
      loop::Value element = before;
      total.combine(0, combiner, term(element));
      if (element != before) values_.set(slot, element);
    });
    return teams_.team.reduce(combiner, total[0]);
  }

  loop::Value mean(const std::function<loop::Value(loop::Value& element)>& term) {
    const loop::Value length = b_.convert(Op::Cast, b_.index_value(rows_.length), node_.type.dtype);
    return op(Op::Div, {reduce(Op::Add, term), length});
  }

  loop::Value reciprocal(loop::Value x) { return op(Op::Div, {b_.literal(x.dtype, 1.0), x}); }

 private:
  void for_each(const std::function<void(const Index&, const Dim& slot)>& visit) {
    b_.loop(loop::LoopKind::Unrolled, "step", tiling_.steps, [&](const Dim& step) {
      teams_.for_each_element(step, [&](const Dim& position, int64_t lane) {
        Index index = unflatten_index(teams_.row(), without_axis(node_));
        index[axis_of(node_)] = position;
        visit(index, step * tiling_.width + lane);
      });
    });
  }

  const Node& node_;
  Rows rows_;
  RowTiling tiling_;
  RowTeams teams_;
  loop::Builder& b_;
  Registers values_;
};

}  // namespace

Rows normalized_rows(const Node& node) {
  const Shape& shape = node.type.shape;
  const int64_t axis = axis_of(node);
  return {element_count(without_axis(node)), shape[axis],
          element_count(std::span(shape).subspan(axis + 1)) == 1};
}

void write_softmax(const Job& job) {
  ResidentRow row(job);
  row.write(Op::Mul, [&] {
    const loop::Value largest = row.reduce(Op::Max, [](loop::Value& x) { return x; });
    return row.reciprocal(row.reduce(Op::Add, [&](loop::Value& x) {
      return x = row.op(Op::Exp, {row.op(Op::Sub, {x, largest})});
    }));
  });
}

void write_layer_norm(const Job& job) {
  ResidentRow row(job);
  row.write(Op::Div, [&] {
    const loop::Value mean = row.mean([](loop::Value& x) { return x; });
    // A second pass: the mean of squares less the square of the mean would cancel.
    const loop::Value variance = row.mean([&](loop::Value& x) {
      x = row.op(Op::Sub, {x, mean});
      return row.op(Op::Mul, {x, x});
    });
    const loop::Value spread = row.op(Op::Add, {variance, row.writer().read_operand(1, {})});
    return row.op(Op::Sqrt, {spread});
  });
}

}  // namespace tenon::sdk::gpu
