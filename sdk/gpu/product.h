// A matmul or a convolution as a matrix product, and the templates that write one.
#pragma once

#include "tenon/sdk/gpu/reduction.h"
#include "tenon/sdk/gpu/sums.h"
#include "tenon/sdk/gpu/tile_pipeline.h"
#include "tenon/sdk/gpu/unit_tiling.h"

namespace tenon::sdk::gpu {

struct Product {
  GemmShape shape;
  // The operands at one index of the batch.
  std::function<Matrix(const Index& batch)> left;
  std::function<Matrix(const Index& batch)> right;
  // The subject's index for [batch..., row, column], and the reverse.
  std::function<Index(const Index&)> to_result = std::identity();
  std::function<Index(const Index&)> from_result = std::identity();
  // 1, or 0 at the sizes for which a decoded product leaves the result to another kernel.
  Dim is_used = 1;
};

// How a workgroup takes its tile of the result through the depth.
struct TileWalk {
  int64_t threads = 1;
  // The layouts of one step's operands.
  SharedTile left;
  SharedTile right;
  int64_t steps = 1;
  int64_t stages = 1;
  // No fewer than the stages take.
  int64_t shared_words = 1;
};

// What a workgroup is given. Its first steps are on their way.
struct ResultTile {
  Workgroups& groups;
  const TilePipeline& pipeline;
  loop::BufferId shared;
  // The tile's first row and column.
  Index origin;
  VisitSum write;
};

// Whether an operand's neighbours in memory are along the depth.
bool lies_along_depth(const Job& job, const Product& product, size_t operand);
// Launches a workgroup for each tile and each part of the depth, and what adds up the parts.
void launch_tiles(const Job& job, const Product& product, const TileWalk& walk,
                  const std::function<void(const ResultTile&)>& body);

void write_product(const Job& job, const Product& product, const GemmTiling& tiling);
void write_product(const Job& job, const Product& product, const UnitGemmTiling& tiling);
// As a reduction.
void write_product(const Job& job, const Product& product, std::monostate);

}  // namespace tenon::sdk::gpu
