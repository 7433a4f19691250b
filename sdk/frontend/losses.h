// The loss of a classifier.
#pragma once

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

// For each sample. Both are zero where its label is ignored.
struct LabelLosses {
  Value loss;
  Value weight;
};

// The negative log likelihood, from [N, classes, ...] and labels of [N, ...]. There may be a weight
// for each class.
LabelLosses label_losses(Value log_probabilities, Value labels, std::optional<Value> weights,
                         std::optional<int64_t> ignored);

}  // namespace tenon::frontend
