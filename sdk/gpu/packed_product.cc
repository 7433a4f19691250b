// Products by packed weights, with a kernel for each range of rows that the left operand can have.
#include <bit>

#include "tenon/sdk/gpu/product.h"
#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/packed_products.h"
#include "tenon/sdk/packed_reader.h"

namespace tenon::sdk::gpu {
namespace {

// A workgroup takes a panel: neighbouring threads take its rows, so that their loads coalesce, and
// the threads of a team share out a row's blocks. Each decoded weight serves `tile` rows of the
// left operand. It runs where `is_used` is 1.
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

// BF16 keeps each number to as many bits as the largest of a block of bytes has.
DType decoded_factors(const Job& job, const Packing& packing) {
  const bool may_round = packing.bits > 0 && packed_parts(job.subject())[0].allows_int8;
  return may_round && job.limits.rounds_activations && job.limits.matrix_unit.takes(DType::BF16)
             ? DType::BF16
             : DType::F32;
}

Product as_product(const Job& job) {
  const Packing packing = Packing::of(*job.subject().composite);
  const Shape outer = leading(job.subject().type.shape, 1);
  const GemmShape shape{.rows = element_count(outer),
                        .columns = packing.rows,
                        .depth = packing.depth,
                        .factors = decoded_factors(job, packing),
                        .is_decoded = true};
  const auto activation = [=](KernelWriter& writer, const Dim& row, const Dim& k,
                              loop::Predicate predicate) {
    return writer.read_stored_operand(0, row * packing.depth + k, predicate);
  };
  const auto weight = [=](KernelWriter& writer, const Dim& column, const Dim& k, loop::Predicate) {
    const PackedReader::Place place{min(floor_div(column, kPanelRows), packing.panels() - 1),
                                    mod(column, kPanelRows),
                                    min(floor_div(k, kBlockValues), packing.blocks() - 1)};
    return PackedReader(writer, packing, 1).weight(place, mod(k, kBlockValues));
  };
  return {.shape = shape,
          .left = [=](const Index&) { return Matrix{shape.rows, shape.depth, true, activation}; },
          .right = [=](const Index&) { return Matrix{shape.columns, shape.depth, true, weight}; },
          .to_result =
              [=](const Index& at) { return extended(unflatten_index(at[0], outer), {at[1]}); }};
}

// 1 or 0.
Dim at_least(const Dim& rows, int64_t least) { return min(max(rows - (least - 1), 0), 1); }

// Where tiles fit the device. Returns where they are used.
Dim multiply_by_tiles(const Job& job) {
  constexpr int64_t kLeastRows = 32;
  constexpr int64_t kTypicalRows = 256;
  Product product = as_product(job);
  product.is_used = at_least(product.shape.rows, kLeastRows);
  if (product.is_used == 0) return 0;
  GemmShape typical = product.shape;
  if (!typical.rows.is_constant()) typical.rows = std::min(most(typical.rows), kTypicalRows);
  const TunedTilings::AnyGemm tiling = job.tilings.fastest_by_estimate(typical);
  if (std::holds_alternative<std::monostate>(tiling)) return 0;
  std::visit([&](const auto& each) { write_product(job, product, each); }, tiling);
  return product.is_used;
}

}  // namespace

void write_packed_product(const Job& job) {
  constexpr int64_t kTileRows = 8;
  const Dim has_several = at_least(element_count(leading(job.subject().type.shape, 1)), 2);
  const Dim has_many = multiply_by_tiles(job);
  if (has_several != 1) multiply_by_panels(job, 1, 1 - has_several);
  if (has_several != has_many) multiply_by_panels(job, kTileRows, has_several * (1 - has_many));
}

}  // namespace tenon::sdk::gpu
