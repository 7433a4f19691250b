#include "tenon/sdk/gpu/product.h"

#include "tenon/support/labels.h"

namespace tenon::sdk::gpu {
namespace {

// The tiles along one axis that are taken through the whole of the other before any more are.
// Those that run together then lie in a block, whose operands stay in the cache.
Dim band_of(const Dim& tiles) {
  for (const int64_t band : {16, 12, 8}) {
    if (most(tiles) >= 2 * band && mod(tiles, band) == 0) return band;
  }
  return tiles;
}

}  // namespace

bool lies_along_depth(const Job& job, const Product& product, size_t operand) {
  if (product.shape.is_decoded) return true;
  const auto& matrix = operand == 0 ? product.left : product.right;
  return oriented(job, matrix(Index(product.shape.batch.size()))).along_depth;
}

void launch_tiles(const Job& job, const Product& product, const TileWalk& walk,
                  const std::function<void(const ResultTile&)>& body) {
  const GemmShape& shape = product.shape;
  const int64_t depth = walk.left.depth;
  const int64_t steps = shape.depth.is_open()
                            ? std::min(gpu::parts(most(shape.depth), depth),
                                       std::max<int64_t>(loop_budget(job.limits) / (depth + 2), 1))
                            : walk.steps;
  const Parts parts(job, shape.depth, depth * steps);
  Workgroups groups(job, walk.threads);
  const loop::BufferId shared =
      groups.b.allocate(loop::Scope::Shared, shape.dtype, walk.shared_words);

  // Workgroups that run together share the larger operand, which then crosses the bus once.
  const size_t fast = typical_length(shape.rows) < typical_length(shape.columns) ? 0 : 1;
  const Shape tiles{ceil_div(shape.rows, walk.left.lines),
                    ceil_div(shape.columns, walk.right.lines)};
  const Dim band = band_of(tiles[fast]);
  const Dim bands = band == tiles[fast] ? 1 : floor_div(tiles[fast], band);
  const Shape extents =
      extended(shape.batch, {parts.count() * product.is_used, bands, tiles[1 - fast], band});
  Program::Launch& launch = groups.launch(extents, [&](const Index& point) {
    const Index batch = leading(point, 4);
    const Dim part = parts.count() == 1 ? 0 : point.end()[-4];
    Index origin(2, point.end()[-2]);
    origin[fast] = point.end()[-3] * band + point.back();
    origin = {origin[0] * walk.left.lines, origin[1] * walk.right.lines};
    const TilePipeline pipeline(
        groups, {product.left(batch), walk.left.at(shared, 0), origin[0]},
        {product.right(batch), walk.right.at(shared, walk.left.size()), origin[1]}, walk.stages,
        part * steps * depth, parts.steps(part, depth));
    body({groups, pipeline, shared, origin,
          [&](const Index& at, loop::Value sum, loop::Predicate predicate) {
            parts.write(groups.writer, part, product.to_result(extended(batch, at)), sum,
                        predicate);
          }});
  });
  if (shape.is_decoded) {
    launch.flops = 2 * shape.rows * shape.columns * shape.depth * product.is_used;
    if (shape.factors == DType::BF16) launch.label += kBFloat16Activations;
  }
  parts.combine(launch, Op::Add);
}

void write_product(const Job& job, const Product& product, const GemmTiling& tiling) {
  const GemmShape& shape = product.shape;
  const Tile& tile = tiling.tile;
  TileWalk walk{
      tile.threads(),
      SharedTile::left(tile, shape.dtype, tiling.depth, lies_along_depth(job, product, 0)),
      SharedTile::right(tile, shape.dtype, tiling.depth, lies_along_depth(job, product, 1)),
      tiling.steps, tiling.stages};
  walk.shared_words = std::max((walk.left.size() + walk.right.size()) * tiling.stages,
                               exchange_size(tile, shape.dtype, job.limits));
  launch_tiles(job, product, walk, [&](const ResultTile& result) {
    const Sums sums(result.groups, shape.dtype, tile);
    result.pipeline.for_each_step([&](const SharedTile& left, const SharedTile& right) {
      sums.add_product(left, right, shape.words);
    });
    const Shape extents{shape.rows, shape.columns};
    if (tile.slices == 1) return sums.for_each(result.origin, extents, result.write);
    result.groups.b.barrier();
    sums.for_each_total(result.shared, walk.shared_words, result.origin, extents, result.write);
  });
}

// All its time goes to reading the larger operand, so that one decides the threads' order.
void write_product(const Job& job, const Product& product, std::monostate) {
  const GemmShape& shape = product.shape;
  const bool contiguous = lies_along_depth(
      job, product, typical_length(shape.rows) > typical_length(shape.columns) ? 0 : 1);
  write_reduction(
      job, {Op::Add, shape.depth, contiguous,
            [&](KernelWriter& writer, const Dim& result, const Dim& k) {
              const Index at =
                  product.from_result(unflatten_index(result, job.subject().type.shape));
              const Index batch = leading(at, 2);
              const loop::Value left = product.left(batch).read(writer, second_last(at), k, {});
              const loop::Value right = product.right(batch).read(writer, at.back(), k, {});
              if (shape.words == Words::None) return writer.compute(Op::Mul, {left, right});
              loop::Builder& b = writer.builder();
              return multiply_add(b, shape.words, left, right, b.literal(DType::I32, int64_t{0}));
            },
            widest_vector(shape.factors, job.limits)});
}

}  // namespace tenon::sdk::gpu
