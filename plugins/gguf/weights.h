// A model's tensors as nodes of a graph.
#pragma once

#include <set>

#include "model.h"
#include "tenon/sdk/frontend/packed_weights.h"

namespace tenon::gguf {

// As GGUF spells it, such as "Q4_K".
std::string type_name(uint32_t type);
bool is_supported(uint32_t type);

class Weights {
 public:
  // Refuses a tensor of an unknown type or past the end of its file, before any is read.
  Weights(const Model& model, Graph& graph);

  bool has(const std::string& name) const { return model_.header().tensors.contains(name); }
  // Of a tensor that must be there.
  int64_t rows(const std::string& name) const { return find(name).shape.front(); }

  // Both refuse a tensor of another shape.
  std::vector<double> numbers(const std::string& name, int64_t size);
  frontend::PackedWeights matrix(const std::string& name, int64_t rows, int64_t depth);

  // A tensor that nothing took is part of a computation that the graph lacks.
  void refuse_unused() const;

 private:
  const TensorRecord& find(const std::string& name) const;
  const TensorRecord& take(const std::string& name, const Ints& shape);

  const Model& model_;
  Graph& graph_;
  std::set<std::string> taken_;
};

}  // namespace tenon::gguf
