// The nodes of a model that have weights to quantise.
#pragma once

#include "tenon/driver/target.h"
#include "tenon/ir/graph.h"

namespace tenon::recipe {

struct Layer {
  enum class Kind : uint8_t { MatMul, Conv, Table };

  // Its node's origin, and a number if an earlier layer has that too.
  std::string name;
  NodeId node = 0;
  Kind kind = Kind::MatMul;
  int64_t groups = 1;
  // In a loop or a branch, its input cannot be watched.
  bool is_nested = false;
};

// A layer's weights as floats, [taps, depth, columns]. A table's rows are its columns here, as they
// are for a matmul that shares it.
class Weights {
 public:
  Weights(const Graph& graph, const Layer& layer);

  int64_t taps = 1;
  // The input's channels that each column reads.
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t groups = 1;

  int64_t rows() const { return taps * depth; }
  int64_t channels() const { return groups * depth; }
  std::span<const float> row(int64_t index) const {
    return tensor_.elements<float>().subspan(index * columns, columns);
  }
  // Calls `visit` with a row, the input's channel, and the first and the end of its columns.
  void for_each_run(const auto& visit) const {
    const int64_t width = columns / groups;
    for (int64_t index = 0; index < rows(); ++index) {
      for (int64_t group = 0; group < groups; ++group)
        visit(index, (group * depth) + (index % depth), group * width, (group + 1) * width);
    }
  }

 private:
  Tensor tensor_;
};

// The graph that layers are found in. Norms are folded into its weights, whatever the opt level, so
// that a recipe means the same in every compile.
Graph prepare(Graph graph, const std::vector<std::vector<driver::Target>>& variants);

// Matmuls and convolutions by finite float constants, and tables of embeddings.
std::vector<Layer> find_layers(const Graph& prepared);

inline constexpr std::string_view kNoLayers =
    "the model has no float weights to quantise; they may be quantised already, or be inputs";

// The Constant that holds the layer's weights.
NodeId constant_of(const Graph& graph, const Layer& layer);

}  // namespace tenon::recipe
