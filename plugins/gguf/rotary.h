// The angles by which positions turn queries and keys.
#pragma once

#include "weights.h"

namespace tenon::gguf {

struct Rotary {
  // In radians for each position, one for each pair.
  std::vector<double> frequencies;
  // Of both cosines and sines.
  double factor = 1;
};

Rotary plain_rotary(int64_t pairs, double base);
// With the scaling that the model's keys and tensors give, for a context of this size.
Rotary scaled_rotary(const Model& model, Weights& weights, int64_t pairs, int64_t context);

// The longest context for which the model is at its best.
int64_t natural_context(const Model& model, const Weights& weights);

}  // namespace tenon::gguf
