// Products by packed weights. A workgroup takes a panel: neighbouring threads take its rows, so
// that their loads coalesce, and the threads of a team share out a row's blocks.
#include <bit>

#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/packed_reader.h"

namespace tenon::sdk::gpu {
namespace {

// Each decoded weight serves `tile` rows of the left operand. It runs where `is_used` is 1.
void multiply_by_panels(const Job& job, int64_t tile, const Dim& is_used) {
  constexpr int64_t kMostThreads = 256;
  const Packing packing = Packing::of(*job.subject().composite);
  const Shape outer = leading(job.subject().type.shape, 1);
  const Dim rows = element_count(outer);
  const int64_t threads =
      std::min({kMostThreads, job.limits.max_threads, job.limits.max_shared_bytes / 4 / tile});
  const auto members = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(threads / kPanelRows, 1, packing.blocks())));
  Workgroups groups(job, members * kPanelRows);
  loop::Builder& b = groups.b;
  const Team team(groups, members, kPanelRows);
  PackedReader weights(groups.writer, packing, 1);

  Program::Launch& launch =
      groups.launch({ceil_div(rows, tile) * is_used, packing.panels()}, [&](const Index& at) {
        const Registers sums(b, DType::F32, tile, 0.0);
        b.serial("step", ceil_div(packing.blocks() - team.member(), members), [&](const Dim& step) {
          const Dim block = step * members + team.member();
          std::vector<loop::Value> own = sums.all();
          for (int64_t k = 0; k < kBlockValues; ++k) {
            const loop::Value weight = weights.weight({at[1], team.number(), block}, k);
            for (int64_t i = 0; i < tile; ++i) {
              const Dim row = min(at[0] * tile + i, rows - 1);
              const loop::Value x = groups.writer.read_stored_operand(
                  0, row * packing.depth + block * kBlockValues + k);
              own[i] = b.compute(Op::MulAdd, {x, weight, own[i]});
            }
          }
          sums.set_all(own);
        });
        const std::vector<loop::Value> totals = team.reduce(Op::Add, sums.all());
        const Dim column = at[1] * kPanelRows + team.number();
        const loop::Value is_first = b.less(team.member(), 1);
        b.branch(b.compute(Op::And, {is_first, b.less(column, packing.rows)}), [&] {
          for (int64_t i = 0; i < tile; ++i) {
            const Dim row = at[0] * tile + i;
            b.branch(b.less(row, rows), [&] {
              groups.writer.write_result(extended(unflatten_index(row, outer), {column}),
                                         totals[i]);
            });
          }
        });
      });
  launch.flops = 2 * rows * packing.rows * packing.depth * is_used;
}

}  // namespace

void write_packed_product(const Job& job) {
  constexpr int64_t kTileRows = 8;
  const Dim has_several = min(max(element_count(leading(job.subject().type.shape, 1)) - 1, 0), 1);
  if (has_several != 1) multiply_by_panels(job, 1, 1 - has_several);
  if (has_several != 0) multiply_by_panels(job, kTileRows, has_several);
}

}  // namespace tenon::sdk::gpu
