// A matrix product on the device's matrix unit.
#include <algorithm>

#include "tenon/sdk/gpu/fragments.h"
#include "tenon/sdk/gpu/opaque_fragments.h"
#include "tenon/sdk/gpu/product.h"

namespace tenon::sdk::gpu {
namespace {

class UnitProduct {
 public:
  UnitProduct(const ResultTile& result, const GemmShape& shape, const UnitGemmTiling& tiling)
      : result_(result),
        shape_(shape),
        tiling_(tiling),
        groups_(result.groups),
        b_(groups_.b),
        unit_(groups_.limits.matrix_unit),
        subgroup_(unflatten_index(floor_div(groups_.thread, threads_of(unit_)),
                                  Shape{tiling.subgroups_down(), tiling.subgroups_across()})) {}

  void write_with_known_layouts(int64_t room) const {
    const FragmentSums sums(groups_, shape_.factors, tiling_.subgroup_rows,
                            tiling_.subgroup_columns);
    add_steps(sums);
    write(room, [&](int64_t first, int64_t rows, const Dim& position) {
      const auto own = [&](int64_t count) {
        return sums.thread_rows() * count / tiling_.subgroup_rows;
      };
      for (int64_t i = 0; i < own(rows); ++i) {
        for (int64_t j = 0; j < sums.thread_columns(); ++j) {
          b_.store(result_.shared,
                   position + sums.row(i) * tiling_.exchange_pitch() + sums.column(j),
                   sums.get(own(first) + i, j));
        }
      }
    });
  }

  void write_with_opaque_fragments(int64_t room) const {
    const TilePipeline& pipeline = result_.pipeline;
    const OpaqueSums sums(groups_, tiling_.subgroup_rows, tiling_.subgroup_columns);
    pipeline.for_each_step([&](const SharedTile& left, const SharedTile& right) {
      sums.add_product(left, right, {first_row(), first_column()});
    });
    write(room, [&](int64_t first, int64_t rows, const Dim& position) {
      sums.store(first, rows, {result_.shared, position}, tiling_.exchange_pitch());
    });
  }

 private:
  using Factors = std::array<Fragments, 2>;
  // Stores so many of the subgroup's rows, from the first, at a position in shared memory.
  using Deposit = std::function<void(int64_t first, int64_t rows, const Dim& position)>;

  // The next slice's fragments are loaded before this slice's are multiplied, also where they are
  // the next step's. So the unit has work while the threads meet at a barrier.
  void add_steps(const FragmentSums& sums) const {
    const TilePipeline& pipeline = result_.pipeline;
    const int64_t slices = tiling_.depth / depth_of(unit_, shape_.factors);
    pipeline.await();
    const Factors first = load(0, 0);
    const std::array carried{Registers(b_, first[0]), Registers(b_, first[1])};
    b_.serial("step", pipeline.steps(), [&](const Dim& step) {
      Factors current{carried[0].all(), carried[1].all()};
      const TilePipeline::Pending pending = pipeline.start_refill(step);
      for (int64_t slice = 1; slice < slices; ++slice) {
        Factors next = load(step, slice);
        sums.add_product(current[0], current[1]);
        current = std::move(next);
      }
      if (tiling_.steps > 1) {
        pipeline.finish_refill(step, pending);
        pipeline.await();
        const Factors next = load(step + 1, 0);
        carried[0].set_all(next[0]);
        carried[1].set_all(next[1]);
      }
      sums.add_product(current[0], current[1]);
    });
    pipeline.drain();
  }

  // The sums pass through shared memory, so that neighbouring threads write neighbouring vectors,
  // and the epilogue is a loop. As many of each subgroup's rows as there is room for go at once.
  void write(int64_t room, const Deposit& deposit) const {
    const int64_t pitch = tiling_.exchange_pitch();
    int64_t rows = tiling_.subgroup_rows;
    while (tiling_.subgroups_down() * rows * pitch > room) rows /= 2;
    const int64_t passes = tiling_.subgroup_rows / rows;
    b_.serial("pass", passes, [&](const Dim& pass) {
      b_.barrier();
      for (int64_t each = 0; each < passes; ++each) {
        b_.branch(b_.within(pass - each, 1), [&] {
          deposit(each * rows, rows, subgroup_[0] * rows * pitch + first_column());
        });
      }
      b_.barrier();
      write_rows(pass * rows, rows);
    });
  }

  Dim first_row() const { return subgroup_[0] * tiling_.subgroup_rows; }
  Dim first_column() const { return subgroup_[1] * tiling_.subgroup_columns; }

  Factors load(const Dim& step, int64_t slice) const {
    const TilePipeline& pipeline = result_.pipeline;
    return {load_fragments(groups_, unit_.left, pipeline.left(step), first_row(),
                           tiling_.subgroup_rows, slice),
            load_fragments(groups_, unit_.right, pipeline.right(step), first_column(),
                           tiling_.subgroup_columns, slice)};
  }

  // Those from `start` of each subgroup's.
  void write_rows(const Dim& start, int64_t rows) const {
    // The loads of so many elements' epilogues are on their way together.
    constexpr int64_t kBatch = 32;
    const int64_t width = vector_width(shape_.columns);
    const int64_t share = tiling_.subgroups_down() * rows * tiling_.columns / groups_.threads;
    const int64_t runs = std::min(share, kBatch) / width;
    b_.serial("batch", share / width / runs, [&](const Dim& batch) {
      for (int64_t run = 0; run < runs; ++run) {
        const Dim first = ((batch * runs + run) * groups_.threads + groups_.thread) * width;
        const Dim row = floor_div(first, tiling_.columns);
        const Dim column = mod(first, tiling_.columns);
        std::vector<loop::Value> sums(width);
        for (int64_t lane = 0; lane < width; ++lane) {
          sums[lane] = b_.load(result_.shared, row * tiling_.exchange_pitch() + column + lane);
        }
        const Dim tile_row = floor_div(row, rows) * tiling_.subgroup_rows + start + mod(row, rows);
        visit_run(b_, {result_.origin[0] + tile_row, result_.origin[1] + column},
                  {shape_.rows, shape_.columns}, sums, result_.write);
      }
    });
  }

  const ResultTile& result_;
  const GemmShape& shape_;
  const UnitGemmTiling& tiling_;
  Workgroups& groups_;
  loop::Builder& b_;
  const MatrixUnit& unit_;
  // Its row and column among the workgroup's.
  Index subgroup_;
};

}  // namespace

void write_product(const Job& job, const Product& product, const UnitGemmTiling& tiling) {
  const MatrixUnit& unit = job.limits.matrix_unit;
  const DType factor = product.shape.factors;
  const TileWalk walk{tiling.subgroups() * threads_of(unit),
                      SharedTile::packed(unit, factor, tiling.rows, tiling.depth,
                                         lies_along_depth(job, product, 0)),
                      SharedTile::packed(unit, factor, tiling.columns, tiling.depth,
                                         lies_along_depth(job, product, 1)),
                      tiling.steps,
                      tiling.stages,
                      tiling.shared_words(unit, factor)};
  launch_tiles(job, product, walk, [&](const ResultTile& result) {
    const UnitProduct tile(result, product.shape, tiling);
    unit.is_opaque() ? tile.write_with_opaque_fragments(walk.shared_words)
                     : tile.write_with_known_layouts(walk.shared_words);
  });
}

}  // namespace tenon::sdk::gpu
