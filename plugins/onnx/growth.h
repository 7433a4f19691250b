// Limits on what a model may grow to while it is imported. A small file can stand for any amount of
// work, by nested loops or by long sequences.
#pragma once

#include "structured.h"

namespace tenon::onnx {

class GrowthLimits {
 public:
  explicit GrowthLimits(const Graph& graph) : graph_(graph) {}

  // For each node of the model and each subgraph, every time that it is imported. Once it has
  // failed it always does, so a loop that is tried again in another form gives up at once.
  void count_step();
  void count_result(const Datum& result);

 private:
  const Graph& graph_;
  int64_t steps_ = 0;
  int64_t listed_tensors_ = 0;
};

}  // namespace tenon::onnx
