#include "tenon/sdk/cpu/packed_product.h"

#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

using sdk::kPanelRows;

class PanelLoops {
 public:
  PanelLoops(const Job& job, const PanelArithmetic& arithmetic)
      : arithmetic_(arithmetic),
        writer_(job.writer()),
        b_(writer_.builder()),
        lanes_(job.machine.lanes(DType::F32)),
        parts_(sdk::packed_parts(job.subject())),
        rows_(count_rows(job.subject())) {}

  void write() {
    const Dim has_several = min(max(rows_ - 1, 0), 1);
    if (has_several != 1)
      launch_tasks(kStreams, min(rows_, 1) * (1 - has_several), 1, &PanelLoops::multiply_one_row);
    if (has_several != 0)
      launch_tasks(1, has_several, ceil_div(rows_, kPackedTileRows), &PanelLoops::multiply_rows);
  }

 private:
  // A core reads memory fastest in a few long streams. The fields of a block are not read in the
  // order of their addresses, which its own prefetcher needs, so the next block is asked for.
  static constexpr int64_t kStreams = 3;

  using Body = void (PanelLoops::*)(const sdk::PackedPart&, const PanelTask&);

  // A task takes `panels` of one part.
  void launch_tasks(int64_t panels, const Dim& is_used, const Dim& tiles, Body body) {
    Ints starts{0};
    for (const sdk::PackedPart& part : parts_)
      starts.push_back(starts.back() + parts(part.packing.panels(), panels));
    const Shape tasks{tiles, starts.back()};
    b_.loop(loop::LoopKind::Parallel, "task", element_count(tasks) * is_used, [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      const Dim first_row = at[0] * kPackedTileRows;
      for (size_t i = 0; i < parts_.size(); ++i) {
        b_.branch(b_.within(at[1] - starts[i], starts[i + 1] - starts[i]), [&] {
          sdk::PackedReader weights(writer_, parts_[i].packing, parts_[i].first_operand);
          (this->*body)(parts_[i], {writer_, weights, lanes_, at[1] - starts[i], first_row,
                                    min(rows_ - first_row, kPackedTileRows)});
        });
      }
    });
    Program::Launch& step = launch(writer_.take());
    step.flops =
        2 * element_count(writer_.subject().type.shape) * parts_[0].packing.depth * is_used;
    step.label += arithmetic_.note;
  }

  // Its panels lie far apart, so that the next task's go on from where they end.
  void multiply_one_row(const sdk::PackedPart& part, const PanelTask& first) {
    const int64_t distance = parts(part.packing.panels(), kStreams);
    const Dim streams = min(ceil_div(part.packing.panels() - first.panel, distance), kStreams);
    const loop::BufferId sums = zeroed_sums(kStreams, kStreams);
    b_.serial("block", Shape{part.packing.blocks(), streams}, [&](const Index& at) {
      PanelTask task = first;
      task.panel = first.panel + at[1] * distance;
      task.weights.prefetch(task.panel, at[0] + 1);
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        for (int64_t start = 0; start < kPanelRows; start += lanes_) {
          const Dim place = at[1] * kPanelRows + start + lane;
          b_.store(sums, place,
                   arithmetic_.add_to_one_row(task, at[0], start + lane, b_.load(sums, place)));
        }
      });
    });
    b_.serial("stream", streams, [&](const Dim& stream) {
      write_row(part, first.panel + stream * distance, 0, sums, stream);
    });
  }

  void multiply_rows(const sdk::PackedPart& part, const PanelTask& task) {
    const loop::BufferId sums =
        zeroed_sums(task.rows + kOverhangingRows, kPackedTileRows + kOverhangingRows);
    arithmetic_.add_to_rows(task, sums);
    b_.serial("row", task.rows, [&](const Dim& row) {
      write_row(part, task.panel, task.first_row + row, sums, row);
    });
  }

  loop::BufferId zeroed_sums(const Dim& rows, int64_t most_rows) {
    const loop::BufferId sums =
        b_.allocate(loop::Scope::Scratch, DType::F32, most_rows * kPanelRows);
    b_.vectorized(lanes_, rows * kPanelRows, [&](const Dim& i, const Dim&) {
      b_.store(sums, i, b_.literal(DType::F32, 0.0));
    });
    return sums;
  }

  void write_row(const sdk::PackedPart& part, const Dim& panel, const Dim& row, loop::BufferId sums,
                 const Dim& row_of_sums) {
    const Shape& shape = writer_.subject().type.shape;
    b_.vectorized(lanes_, kPanelRows, [&](const Dim& column, const Dim&) {
      const Dim place = (part.first_panel + panel) * kPanelRows + column;
      loop::Predicate exists;
      if (part.packing.rows % kPanelRows != 0) exists = b_.less(place, shape.back());
      writer_.write_result(sdk::extended(unflatten_index(row, sdk::leading(shape, 1)), {place}),
                           b_.load(sums, row_of_sums * kPanelRows + column), exists);
    });
  }

  const PanelArithmetic& arithmetic_;
  sdk::KernelWriter writer_;
  loop::Builder& b_;
  int64_t lanes_;
  std::vector<sdk::PackedPart> parts_;
  Dim rows_;
};

}  // namespace

Dim count_rows(const Node& product) { return element_count(sdk::leading(product.type.shape, 1)); }

void PanelTask::prefetch_after(const Dim& block) const {
  constexpr int64_t kBlocksAhead = 4;
  weights.prefetch(panel, block + kBlocksAhead);
}

void multiply_panels(const Job& job, const PanelArithmetic& arithmetic) {
  PanelLoops(job, arithmetic).write();
}

}  // namespace tenon::cpu
