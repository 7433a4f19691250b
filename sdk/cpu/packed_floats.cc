// Products by packed weights that are decoded to float32 on the way.
#include "tenon/sdk/cpu/packed_product.h"
#include "tenon/sdk/cpu/registers.h"

namespace tenon::cpu {
namespace {

using sdk::kBlockValues;
using sdk::kPanelRows;

class FloatProduct {
 public:
  FloatProduct(const PanelTask& task, const Machine& machine)
      : task_(task),
        b_(task.writer.builder()),
        depth_(task.weights.packing().depth),
        vectors_(machine.vector_bytes == 16 && machine.vector_registers > 16 ? 4 : 2),
        rows_(machine.vector_bytes == 64 ? 12 : 6),
        unroll_(machine.product_unroll) {}

  // A sum of its own for each block keeps the chain of dependent additions short.
  loop::Value add_to_one_row(const Dim& block, const Dim& column, loop::Value sum) {
    loop::Value own = b_.literal(DType::F32, -0.0);
    for (int64_t k = 0; k < kBlockValues; ++k) {
      const loop::Value weight = task_.weights.weight({task_.panel, column, block}, k);
      own = b_.compute(Op::MulAdd, {weight, left(0, block * kBlockValues + k), own});
    }
    return b_.compute(Op::Add, {sum, own});
  }

  void add_to_rows(loop::BufferId sums) {
    constexpr int64_t kDecodedBlocks = 4;
    const int64_t blocks = task_.weights.packing().blocks();
    const loop::BufferId decoded =
        b_.allocate(loop::Scope::Scratch, DType::F32, kDecodedBlocks * kBlockValues * kPanelRows);
    b_.serial("run", ceil_div(blocks, kDecodedBlocks), [&](const Dim& run) {
      const Dim first = run * kDecodedBlocks;
      const Dim count = min(blocks - first, kDecodedBlocks);
      b_.serial("block", count, [&](const Dim& block) {
        task_.prefetch_after(first + block);
        b_.vectorized(task_.lanes, kPanelRows, [&](const Dim& column, const Dim&) {
          for (int64_t k = 0; k < kBlockValues; ++k) {
            b_.store(decoded, (block * kBlockValues + k) * kPanelRows + column,
                     task_.weights.weight({task_.panel, column, first + block}, k));
          }
        });
      });
      const int64_t width = vectors_ * task_.lanes;
      b_.serial("tile", Shape{ceil_div(task_.rows, rows_), kPanelRows / width},
                [&](const Index& at) {
                  multiply(decoded, sums, at[0] * rows_, at[1] * width, first * kBlockValues,
                           count * kBlockValues);
                });
    });
  }

 private:
  void multiply(loop::BufferId decoded, loop::BufferId sums, const Dim& first_row,
                const Dim& first_column, const Dim& first_k, const Dim& depth) {
    b_.vector(task_.lanes, task_.lanes, [&](const Dim& lane) {
      const auto place = [&](const Dim& row, int64_t vector) {
        return row * kPanelRows + first_column + vector * task_.lanes + lane;
      };
      const RegisterTile tile(b_, DType::F32, rows_, vectors_);
      unrolled(b_, depth, unroll_, [&](const Dim& k) {
        tile.add_products(
            [&](int64_t row) { return left(min(first_row + row, task_.rows - 1), first_k + k); },
            [&](int64_t vector) { return b_.load(decoded, place(k, vector)); });
      });
      tile.for_each([&](int64_t row, int64_t vector) {
        const Dim at = place(first_row + row, vector);
        b_.store(sums, at, b_.compute(Op::Add, {b_.load(sums, at), tile.get(row, vector)}));
      });
    });
  }

  loop::Value left(const Dim& row, const Dim& k) {
    return task_.writer.read_stored_operand(0, (task_.first_row + row) * depth_ + k);
  }

  const PanelTask& task_;
  loop::Builder& b_;
  int64_t depth_;
  // The register tile.
  int64_t vectors_;
  int64_t rows_;
  int64_t unroll_;
};

}  // namespace

void write_packed_float_product(const Job& job) {
  multiply_panels(job, {[&](const PanelTask& task, const auto&... place) {
                          return FloatProduct(task, job.machine).add_to_one_row(place...);
                        },
                        [&](const PanelTask& task, loop::BufferId sums) {
                          FloatProduct(task, job.machine).add_to_rows(sums);
                        }});
}

}  // namespace tenon::cpu
