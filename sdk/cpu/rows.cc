// Kernels that reduce along the last axes, with one row in a task's cache at a time.
#include <algorithm>
#include <bit>

#include "tenon/ir/semantics.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"

namespace tenon::cpu {
namespace {

class Row {
 public:
  using Element = std::function<loop::Value(const Dim& position)>;

  // A row is the first operand's axes from `first_axis` on.
  Row(const Job& job, int64_t first_axis)
      : writer(job.writer()),
        b(writer.builder()),
        dtype(job.subject().type.dtype),
        outer_(writer.operand_type(0).shape.begin(),
               writer.operand_type(0).shape.begin() + first_axis),
        inner_(writer.operand_type(0).shape.begin() + first_axis,
               writer.operand_type(0).shape.end()),
        length_(element_count(inner_)) {
    // Several vectors at once hide the latency of the additions, but make a longer masked tail.
    const int64_t native = job.machine.lanes(dtype);
    const int64_t widest = native * (length_.is_constant() ? 4 : 2);
    lanes_ = std::clamp<int64_t>(std::bit_floor<uint64_t>(typical_length(length_)), native, widest);
  }

  // Runs `body` for each row. `cycles` is a rough cost of one element.
  void for_each(double cycles, const std::function<void()>& body) {
    const auto per_row =
        static_cast<int64_t>(32 + cycles * static_cast<double>(typical_length(length_)));
    for_each_point(b, outer_, per_row, [&](const Index& row) {
      row_ = row;
      body();
    });
    launch(std::move(writer));
  }

  Index index_of(const Dim& position) const {
    Index index = row_;
    const Index inner = unflatten_index(position, inner_);
    index.insert(index.end(), inner.begin(), inner.end());
    return index;
  }

  // Runs `body` with the operand's row at hand. It is kept in scratch from one pass to the next,
  // unless an open length turns out too long for that: each pass then computes it afresh.
  void with_elements(const std::function<void()>& body) {
    constexpr int64_t kLongestKeptOpenRow = 1 << 15;
    const int64_t room = length_.is_open() ? kLongestKeptOpenRow : length_.bounds().max;
    const auto start = [&](std::optional<loop::BufferId> copy) {
      copy_ = copy;
      element_ = [this](const Dim& position) { return writer.read_operand(0, index_of(position)); };
      body();
    };
    b.branch(
        b.less(length_, room + 1), [&] { start(b.allocate(loop::Scope::Scratch, dtype, room)); },
        [&] { start(std::nullopt); });
  }

  // For one pass: gives each element after `change`, which later passes then see too.
  Element changed(const std::function<loop::Value(loop::Value)>& change = std::identity()) {
    const Element after = [change, before = element_](const Dim& at) { return change(before(at)); };
    if (!copy_) return element_ = after;
    element_ = [this](const Dim& position) { return b.load(*copy_, position); };
    return [this, after](const Dim& position) {
      const loop::Value element = after(position);
      b.store(*copy_, position, element);
      return element;
    };
  }

  // With `drops_nan`, a maximum may ignore a NaN, which takes a third of the operations.
  loop::Value reduce(Op combiner, const Element& element, bool drops_nan = false) {
    const auto combine = [&](loop::Value x, loop::Value y) {
      return drops_nan ? b.compute(Op::Select, {b.compute(Op::Less, {x, y}), y, x})
                       : b.compute(combiner, {x, y});
    };
    const auto start = [&] {
      const loop::BufferId totals = b.allocate(loop::Scope::Register, dtype, lanes_);
      b.vector(lanes_, lanes_, [&](const Dim& lane) {
        b.store(totals, lane, b.literal(dtype, identity_of(combiner, dtype)));
      });
      return totals;
    };
    const auto accumulate = [&](loop::BufferId totals, const Dim& lane, loop::Value value) {
      b.store(totals, lane, combine(b.load(totals, lane), value));
    };
    // A long row is summed in runs, so that no total grows far beyond what is added to it.
    const int64_t run_length = 256 * lanes_;
    const bool has_runs = !provably_at_most(length_, run_length);
    const loop::BufferId whole = start();
    b.serial("run", has_runs ? ceil_div(length_, run_length) : 1, [&](const Dim& run) {
      const loop::BufferId totals = has_runs ? start() : whole;
      const Dim first = run * run_length;
      b.vectorized(lanes_, min(length_ - first, run_length),
                   [&](const Dim& position, const Dim& lane) {
                     accumulate(totals, lane, element(first + position));
                   });
      if (!has_runs) return;
      b.vector(lanes_, lanes_,
               [&](const Dim& lane) { accumulate(whole, lane, b.load(totals, lane)); });
    });
    return combine_lanes(b, whole, lanes_, combine);
  }

  loop::Value mean(const Element& element) {
    return b.compute(
        Op::Div, {reduce(Op::Add, element), b.convert(Op::Cast, b.index_value(length_), dtype)});
  }

  // Writes the elements, multiplied or divided by `scale`, as the row of the result.
  void write_scaled(Op op, loop::Value scale) {
    b.vectorized(lanes_, length_, [&](const Dim& position, const Dim&) {
      writer.write_result(index_of(position), b.compute(op, {element_(position), scale}));
    });
  }

  sdk::KernelWriter writer;
  loop::Builder& b;
  DType dtype;

 private:
  Shape outer_;
  Shape inner_;
  Dim length_;
  int64_t lanes_ = 1;
  Index row_;
  std::optional<loop::BufferId> copy_;
  Element element_;
};

int64_t last_axis(const Job& job) { return std::ssize(job.subject().type.shape) - 1; }

}  // namespace

void write_reduction(const Job& job) {
  const Node& node = job.subject();
  const Shape& shape = job.program.graph()[node.operands[0]].type.shape;
  const Ints axes = node.ints("axes");
  const auto is_trailing = [&](int64_t axis) { return node.type.shape[axis] == 1; };
  const auto longer = std::ranges::find_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  const int64_t first = longer == axes.end() ? 0 : *longer;
  const Ints all = identity_permutation(std::ssize(shape));
  if (longer == axes.end() || !std::all_of(all.begin() + first, all.end(), is_trailing) ||
      element_count(permute(shape, axes)).bounds().max < job.machine.lanes(node.type.dtype)) {
    write_map(job);
    return;
  }
  Row row(job, first);
  row.for_each(0.25, [&] {
    const loop::Value total = row.reduce(combiner_of(node.op), [&](const Dim& position) {
      return row.writer.read_operand(0, row.index_of(position));
    });
    row.writer.write_result(row.index_of(0), total);
  });
}

void write_softmax(const Job& job) {
  Row row(job, last_axis(job));
  loop::Builder& b = row.b;
  const auto normalize = [&] {
    // A NaN reaches every result through the sum.
    const loop::Value largest = row.reduce(Op::Max, row.changed(), true);
    const loop::Value sum = row.reduce(Op::Add, row.changed([&](loop::Value x) {
      return row.writer.compute(Op::Exp, {b.compute(Op::Sub, {x, largest})});
    }));
    // The only exact exponentials are 0 and 1, and for those this product is the quotient.
    row.write_scaled(Op::Mul, b.compute(Op::Div, {b.literal(row.dtype, 1.0), sum}));
  };
  row.for_each(2, [&] { row.with_elements(normalize); });
}

void write_layer_norm(const Job& job) {
  Row row(job, last_axis(job));
  loop::Builder& b = row.b;
  const auto normalize = [&] {
    const loop::Value mean = row.mean(row.changed());
    // A second pass: the mean of squares less the square of the mean would cancel.
    const Row::Element centred =
        row.changed([&](loop::Value x) { return b.compute(Op::Sub, {x, mean}); });
    const loop::Value variance = row.mean([&](const Dim& position) {
      const loop::Value deviation = centred(position);
      return b.compute(Op::Mul, {deviation, deviation});
    });
    const loop::Value spread = b.compute(Op::Add, {variance, row.writer.read_operand(1, {})});
    row.write_scaled(Op::Div, b.compute(Op::Sqrt, {spread}));
  };
  row.for_each(1, [&] { row.with_elements(normalize); });
}

}  // namespace tenon::cpu
