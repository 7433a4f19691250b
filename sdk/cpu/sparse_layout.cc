#include "tenon/sdk/cpu/sparse_layout.h"

#include <algorithm>
#include <limits>

#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::cpu {
namespace {

// Looks at a few of the weights, so that a dense model pays nothing for this.
bool seems_pruned(std::span<const float> weights) {
  constexpr size_t kLeastWeights = 4096;
  constexpr size_t kLooks = 512;
  // Large and odd, so that the looks fall in no pattern of rows or blocks.
  constexpr size_t kStride = 2654435761;
  if (weights.size() < kLeastWeights || weights.size() > std::numeric_limits<int32_t>::max())
    return false;
  size_t zeros = 0;
  for (size_t i = 0; i < kLooks; ++i) zeros += weights[i * kStride % weights.size()] == 0 ? 1 : 0;
  return 2 * zeros > kLooks;
}

std::span<const float> block_at(const Tensor& weights, int64_t k, int64_t first, int64_t width) {
  const int64_t columns = weights.shape()[1];
  if (first >= columns) return {};
  return weights.elements<float>().subspan((k * columns) + first, std::min(width, columns - first));
}

bool has_weight(std::span<const float> block) {
  return std::ranges::any_of(block, [](float x) { return x != 0; });
}

// Cycles of a core that starts two FMAs and two loads in each.
class SparseCosts {
 public:
  SparseCosts(const Tensor& weights, int64_t rows, const Machine& machine)
      : weights_(weights),
        rows_(rows),
        depth_(static_cast<double>(weights.shape()[0])),
        columns_(static_cast<double>(weights.shape()[1])),
        lanes_(static_cast<double>(machine.lanes(DType::F32))) {}

  double dense() const {
    return std::max(static_cast<double>(rows_) / lanes_ / 2, kCyclesPerWeightFromMemory) * depth_ *
           columns_;
  }

  double sparse(const SparseLayout& layout) const {
    // For a group's loop, whose length the branch predictor does not know.
    constexpr double kGroupCycles = 16;
    constexpr double kFirstCacheBytes = 32 << 10;
    const auto width = static_cast<double>(layout.width);
    const auto height = static_cast<double>(layout.tile_rows);
    const double vectors = (layout.is_across_rows ? height : width) / lanes_;
    const double numbers = layout.is_across_rows ? width : height;
    // A vector from the second cache takes as long as three from the first.
    const bool is_far = layout.is_across_rows && 4 * depth_ * height > kFirstCacheBytes;
    const double loads = (vectors * (is_far ? 3 : 1)) + numbers + 1;
    const double step = std::max({vectors * numbers, loads, 6.0}) / 2;
    const double blocks = count_blocks(layout.width);
    const double moved_vectors = (depth_ + columns_) * height / lanes_;
    const double tile = (blocks * step) + (kGroupCycles * columns_ / width) +
                        (moved_vectors * (layout.is_across_rows ? 5 : 1.5));
    return std::max(static_cast<double>(parts(rows_, layout.tile_rows)) * tile,
                    blocks * (width + 1) * kCyclesPerWeightFromMemory);
  }

 private:
  static constexpr double kCyclesPerWeightFromMemory = 0.5;

  double count_blocks(int64_t width) const {
    double blocks = 0;
    for (int64_t k = 0; k < weights_.shape()[0]; ++k) {
      for (int64_t first = 0; first < weights_.shape()[1]; first += width)
        blocks += has_weight(block_at(weights_, k, first, width)) ? 1 : 0;
    }
    return blocks;
  }

  const Tensor& weights_;
  int64_t rows_;
  double depth_;
  double columns_;
  double lanes_;
};

template <typename Number>
Tensor tensor_of(DType dtype, const std::vector<Number>& numbers) {
  return Tensor::make(dtype, {std::ssize(numbers)}, [&](void* memory) {
    std::ranges::copy(numbers, static_cast<Number*>(memory));
  });
}

}  // namespace

std::optional<SparseLayout> choose_sparse_layout(const Graph& graph, const Node& node,
                                                 const Machine& machine) {
  // The estimates are rough, and the dense product is the better tuned.
  constexpr double kLeastGain = 1.4;
  constexpr int64_t kMostRows = 8;
  if (node.op != Op::MatMul || node.type.dtype != DType::F32 || node.type.shape.size() != 2 ||
      !sdk::is_constant_view(graph, node.operands[1])) {
    return std::nullopt;
  }
  const Node* stored = &graph[node.operands[1]];
  while (stored->op != Op::Constant) stored = &graph[stored->operands[0]];
  if (!seems_pruned(stored->tensor.elements<float>())) return std::nullopt;

  const Tensor weights = sdk::value_of_constant_view(graph, node.operands[1]);
  const Machine model = machine.layout_model();
  const int64_t rows = typical_length(node.type.shape[0]);
  const int64_t lanes = model.lanes(DType::F32);
  const int64_t most_sums = model.vector_registers * 3 / 4;
  std::vector<SparseLayout> layouts;
  for (const int64_t width : {1, 2, 4})
    layouts.push_back(
        {width, true,
         lanes * std::min({parts(rows, lanes), most_sums / width / 2 * 2, int64_t{4}})});
  // The widths of vectors differ among the CPUs that share a layout.
  for (int64_t vectors = 1; vectors <= 2 && !machine.has_common_layout; ++vectors)
    layouts.push_back(
        {vectors * lanes, false, even_size(rows, std::min(most_sums / vectors, kMostRows))});

  const SparseCosts costs(weights, rows, model);
  std::optional<SparseLayout> best;
  double least = costs.dense() / kLeastGain;
  for (const SparseLayout& layout : layouts) {
    if (const double cycles = costs.sparse(layout); cycles < least)
      std::tie(least, best) = std::pair(cycles, layout);
  }
  if (best && best->is_across_rows)
    best->tile_rows = rounded_up(best->tile_rows, machine.lanes(DType::F32));
  return best;
}

SparseBlocks sparse_blocks(const Tensor& weights, int64_t width, int64_t groups) {
  std::vector<int32_t> starts{0};
  std::vector<int32_t> depths;
  std::vector<float> values;
  for (int64_t group = 0; group < groups; ++group) {
    for (int32_t k = 0; k < weights.shape()[0]; ++k) {
      const std::span<const float> block = block_at(weights, k, group * width, width);
      if (!has_weight(block)) continue;
      depths.push_back(k);
      values.insert(values.end(), block.begin(), block.end());
      values.resize(depths.size() * width);
    }
    starts.push_back(static_cast<int32_t>(depths.size()));
  }
  // One more, which no group has, since a buffer cannot be empty.
  depths.push_back(0);
  values.resize(depths.size() * width);
  return {tensor_of(DType::I32, starts), tensor_of(DType::I32, depths),
          tensor_of(DType::F32, values)};
}

}  // namespace tenon::cpu
