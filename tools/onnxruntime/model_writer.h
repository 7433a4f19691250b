// Some nodes of ONNX Runtime's graph, as a model for the onnx plugin.
#pragma once

#include <map>

#include "ort.h"
#include "tenon/ir/tensor.h"

namespace tenon::provider {

struct Part {
  // In topological order, each with a name that no other has.
  std::vector<std::pair<std::string, const OrtNode*>> nodes;
  // Constants are no inputs.
  Values inputs;
  Values constants;
  Values outputs;
};

struct WrittenModel {
  std::string bytes;
  // The large constants are inputs of the model, to be bound to ONNX Runtime's own memory.
  std::map<std::string, Tensor> weights;
};

// Whether it is a tensor of one of Tenon's types, and of a known rank if that matters.
bool can_cross(const OrtValueInfo* value, bool needs_rank);

WrittenModel write_model(const OrtGraph* graph, const Part& part);

}  // namespace tenon::provider
