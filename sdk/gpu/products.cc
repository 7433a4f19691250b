// Matmuls and convolutions as matrix products.
#include "tenon/ir/ops.h"
#include "tenon/sdk/gpu/reduction.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/gpu/tiles.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {
namespace {

using loop::Predicate;

struct Product {
  GemmShape shape;
  // The operands at one index of the batch.
  std::function<Matrix(const Index& batch)> left;
  std::function<Matrix(const Index& batch)> right;
  // The subject's index for [batch..., row, column], and the reverse.
  std::function<Index(const Index&)> to_result = std::identity();
  std::function<Index(const Index&)> from_result = std::identity();
};

DType factors_of(const Graph& graph, const Node& node) {
  const DType left = source_dtype(graph, node.operands[0]);
  return left == source_dtype(graph, node.operands[1]) ? left : node.type.dtype;
}

// While one pair of tiles is multiplied, the next is on its way from memory.
void write_tiled(const Job& job, const Product& product, const GemmTiling& tiling) {
  const GemmShape& shape = product.shape;
  const Tile& tile = tiling.tile;
  const Parts parts(job, shape.tiled_depth(tile.has_fragments), tiling.depth * tiling.steps);
  Workgroups groups(job, tile.threads());
  loop::Builder& b = groups.b;
  const Index any_batch(shape.batch.size());
  SharedTile left_tile =
      SharedTile::left(tile, tiling.depth, oriented(job, product.left(any_batch)).along_depth);
  SharedTile right_tile =
      SharedTile::right(tile, tiling.depth, oriented(job, product.right(any_batch)).along_depth);
  const int64_t stage_size = left_tile.size() + right_tile.size();
  const int64_t room =
      std::max(stage_size * tiling.stages(), exchange_size(tile, shape.dtype, job.limits));
  const loop::BufferId shared = b.allocate(loop::Scope::Shared, shape.dtype, room);
  left_tile = left_tile.at(shared, 0);
  right_tile = right_tile.at(shared, left_tile.size());

  // Workgroups that run together share the larger operand, which then crosses the bus once.
  const bool rows_vary_fastest = most(shape.rows) < most(shape.columns);
  Shape tiles{ceil_div(shape.rows, tile.rows), ceil_div(shape.columns, tile.columns)};
  if (rows_vary_fastest) std::swap(tiles[0], tiles[1]);
  const Shape extents = extended(shape.batch, {parts.count(), tiles[0], tiles[1]});
  Program::Launch& launch = groups.launch(extents, [&](const Index& point) {
    const Index batch = leading(point, 3);
    const Dim& part = point.end()[-3];
    const Index origin{point.end()[rows_vary_fastest ? -1 : -2] * tile.rows,
                       point.end()[rows_vary_fastest ? -2 : -1] * tile.columns};
    const bool takes_pairs = shape.takes_pairs(tile.has_fragments);
    const auto held = [&](const Matrix& matrix) { return takes_pairs ? in_pairs(matrix) : matrix; };
    const TileCopy left(groups, held(product.left(batch)), left_tile);
    const TileCopy right(groups, held(product.right(batch)), right_tile);
    const auto shift = [&](const Dim& step) { return mod(step, tiling.stages()) * stage_size; };
    const auto fetch = [&](const Dim& step) {
      const Dim k = (part * tiling.steps + step) * tiling.depth;
      right.fetch(origin[1], k);
      left.fetch(origin[0], k);
    };

    const Sums sums(groups, shape.dtype, tile);
    const Dim steps = parts.steps(part, tiling.depth);
    fetch(0);
    b.serial("step", steps, [&](const Dim& step) {
      right.commit(shift(step));
      left.commit(shift(step));
      b.branch(b.less(step + 1, steps), [&] { fetch(step + 1); });
      b.barrier();
      sums.add_product(left_tile.at(shared, left_tile.offset + shift(step)),
                       right_tile.at(shared, right_tile.offset + shift(step)), takes_pairs);
    });

    const auto write = [&](const Index& at, loop::Value sum) {
      parts.write(groups.writer, part, product.to_result(extended(batch, at)), sum);
    };
    if (tile.slices == 1) return sums.for_each(origin, {shape.rows, shape.columns}, write);
    b.barrier();
    sums.for_each_total(shared, room, origin, {shape.rows, shape.columns}, write);
  });
  parts.combine(launch, Op::Add);
}

// All its time goes to reading the larger operand, so that one decides the threads' order.
void write_thin(const Job& job, const Product& product) {
  const GemmShape& shape = product.shape;
  const auto& larger = most(shape.rows) > most(shape.columns) ? product.left : product.right;
  const bool contiguous = oriented(job, larger(Index(shape.batch.size()))).along_depth;
  write_reduction(
      job,
      {Op::Add, shape.depth, contiguous,
       [&](KernelWriter& writer, const Dim& result, const Dim& k) {
         const Index at = product.from_result(unflatten_index(result, job.subject().type.shape));
         const Index batch = leading(at, 2);
         return writer.compute(Op::Mul, {product.left(batch).read(writer, second_last(at), k, {}),
                                         product.right(batch).read(writer, at.back(), k, {})});
       }});
}

void write_product(const Job& job, const Product& product) {
  if (const auto tiling = job.tilings.gemm(job.graph(), job.subject(), product.shape)) {
    write_tiled(job, product, *tiling);
  } else {
    write_thin(job, product);
  }
}

}  // namespace

GemmShape matmul_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  return {node.type.dtype,
          leading(shape, 2),
          second_last(shape),
          shape.back(),
          graph[node.operands[0]].type.shape.back(),
          factors_of(graph, node)};
}

void write_matmul(const Job& job) {
  write_product(job, {
                         .shape = matmul_shape(job.graph(), job.subject()),
                         .left = [&](const Index& batch) { return rows_of(job, 0, batch); },
                         .right = [&](const Index& batch) { return columns_of(job, 1, batch); },
                     });
}

// Rows are output pixels, the depth is the window's taps and channels, and the batch is the groups.
// Patches are read in place: there is no im2col buffer, and no padded copy.
void write_conv(const Job& job) {
  const Node& node = job.subject();
  const Sliding sliding = sliding_of(job.graph(), node);
  const int64_t groups = node.integer("groups");
  const Shape pixels = leading(node.type.shape, 1);
  const Shape taps = leading(job.operand_shape(1), 1);
  const Dim filters = floor_div(node.type.shape.back(), groups);

  Product product{{node.type.dtype,
                   {groups},
                   element_count(pixels),
                   filters,
                   element_count(taps),
                   factors_of(job.graph(), node)}};
  const GemmShape& shape = product.shape;
  product.left = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& row, const Dim& k,
                                 Predicate predicate) {
      const Index tap = unflatten_index(k, taps);
      const Index result =
          extended(unflatten_index(row, pixels), {group[0] * taps.back() + tap.back()});
      return read_tap(writer, sliding, result, tap, 0.0, predicate);
    };
    return Matrix{shape.rows, shape.depth, true, read};
  };
  product.right = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& column, const Dim& k,
                                 Predicate predicate) {
      return writer.read_operand(
          1, extended(unflatten_index(k, taps), {group[0] * filters + column}), predicate);
    };
    return Matrix{shape.columns, shape.depth, false, read};
  };
  product.to_result = [&](const Index& at) {
    return extended(unflatten_index(at[1], pixels), {at[0] * filters + at[2]});
  };
  product.from_result = [&](const Index& index) {
    const Index filter = unflatten_index(index.back(), Shape{groups, filters});
    return Index{filter[0], flatten_index(leading(index, 1), pixels), filter[1]};
  };
  write_product(job, product);
}

}  // namespace tenon::sdk::gpu
