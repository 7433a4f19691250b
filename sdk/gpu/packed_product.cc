// Products by packed weights, with a kernel for each range of rows that the left operand can have.
#include <bit>

#include "tenon/sdk/gpu/product.h"
#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/packed_products.h"
#include "tenon/sdk/packed_reader.h"

namespace tenon::sdk::gpu {
namespace {

// A workgroup takes some of a panel's rows of weights. Neighbouring threads take neighbouring ones,
// so that their loads coalesce, and the members of a team share out a row's blocks.
struct PanelTiling {
  // Of the left operand, which each decoded weight serves.
  int64_t inputs = 1;
  // Of weights, for a thread and for a workgroup.
  int64_t thread_rows = 1;
  int64_t rows = kPanelRows;
  int64_t members = 1;
  // Blocks whose loads a thread has in flight at once. It divides their number.
  int64_t batch = 1;

  int64_t teams() const { return rows / thread_rows; }
};

PanelTiling choose_panel_tiling(const Packing& packing, int64_t inputs, const Limits& limits) {
  constexpr int64_t kMostThreads = 256;
  // Their words fill the least that memory delivers.
  constexpr int64_t kLeastRows = 8;
  PanelTiling tiling{.inputs = inputs, .thread_rows = inputs == 1 ? 4 : 1};
  while (tiling.rows > kLeastRows && packing.rows / tiling.rows < limits.compute_units) {
    tiling.rows /= 2;
  }
  // Each of a thread's sums may be exchanged twice.
  const int64_t threads = std::min({kMostThreads, limits.max_threads,
                                    limits.max_shared_bytes / 8 / (inputs * tiling.thread_rows)});
  tiling.members = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(threads / tiling.teams(), 1, packing.blocks())));
  if (inputs == 1 && packing.blocks() % (2 * tiling.members) == 0) tiling.batch = 2;
  return tiling;
}

// Adds one block of a row of weights, times `input(i, k)`, to each sum i. The weights that share a
// scale are summed first, unless they also have a minimum.
void add_block(PackedReader& weights, loop::Builder& b, const PackedReader::Place& place,
               const std::function<loop::Value(int64_t, int64_t)>& input,
               std::span<loop::Value> sums) {
  const Packing& packing = weights.packing();
  const auto add = [&](std::span<loop::Value> to, int64_t k, loop::Value weight) {
    for (int64_t i = 0; i < std::ssize(to); ++i) {
      to[i] = b.compute(Op::MulAdd, {input(i, k), weight, to[i]});
    }
  };
  if (packing.bits == 0) {
    for (int64_t k = 0; k < kBlockValues; ++k) add(sums, k, weights.weight(place, k));
    return;
  }
  for (int64_t first = 0; first < kBlockValues; first += packing.group()) {
    const PackedReader::Parameters by = weights.parameters(place, first);
    std::vector<loop::Value> unscaled(sums.size(), b.literal(DType::F32, -0.0));
    for (int64_t k = first; k < first + packing.group(); ++k) {
      const loop::Value level = weights.centered_level(place, k, by);
      by.minimum ? add(sums, k, b.compute(Op::MulAdd, {level, by.scale, *by.minimum}))
                 : add(unscaled, k, level);
    }
    for (size_t i = 0; !by.minimum && i < sums.size(); ++i) {
      sums[i] = b.compute(Op::MulAdd, {unscaled[i], by.scale, sums[i]});
    }
  }
}

// It runs where `is_used` is 1.
void multiply_by_panels(const Job& job, int64_t inputs, const Dim& is_used) {
  const Packing packing = Packing::of(*job.subject().composite);
  const Shape outer = leading(job.subject().type.shape, 1);
  const Dim rows = element_count(outer);
  const PanelTiling tiling = choose_panel_tiling(packing, inputs, job.limits);
  Workgroups groups(job, tiling.members * tiling.teams());
  loop::Builder& b = groups.b;
  const Team team(groups, tiling.members, tiling.teams());
  PackedReader weights(groups.writer, packing, 1);

  const Shape grid{ceil_div(rows, inputs) * is_used, packing.panels(), kPanelRows / tiling.rows};
  Program::Launch& launch = groups.launch(grid, [&](const Index& at) {
    const Dim first_row = at[2] * tiling.rows + team.number() * tiling.thread_rows;
    const Registers sums(b, DType::F32, tiling.thread_rows * inputs, 0.0);
    const Dim steps = ceil_div(packing.blocks() - team.member(), tiling.members);
    for_each_in_batches(b, steps, tiling.batch, [&](const Dim& step, loop::Value) {
      const Dim block = step * tiling.members + team.member();
      const auto input = [&](int64_t i, int64_t k) {
        const Dim row = min(at[0] * inputs + i, rows - 1);
        return groups.writer.read_stored_operand(0, row * packing.depth + block * kBlockValues + k);
      };
      std::vector<loop::Value> own = sums.all();
      for (int64_t j = 0; j < tiling.thread_rows; ++j) {
        add_block(weights, b, {at[1], first_row + j, block}, input,
                  std::span(own).subspan(j * inputs, inputs));
      }
      sums.set_all(own);
    });
    const std::vector<loop::Value> totals = team.reduce(Op::Add, sums.all());
    b.branch(b.less(team.member(), 1), [&] {
      for (int64_t n = 0; n < std::ssize(totals); ++n) {
        const Dim row = at[0] * inputs + n % inputs;
        const Dim column = at[1] * kPanelRows + first_row + n / inputs;
        groups.writer.write_result(extended(unflatten_index(row, outer), {column}), totals[n],
                                   b.both(b.less(row, rows), b.less(column, packing.rows)));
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
