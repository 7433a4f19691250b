#include "tenon/sdk/frontend/losses.h"

namespace tenon::frontend {

LabelLosses label_losses(Value log_probabilities, Value labels, std::optional<Value> weights,
                         std::optional<int64_t> ignored) {
  labels = cast(labels, DType::I64);
  Shape samples = require_rank(log_probabilities, 2).shape();
  samples.erase(samples.begin() + 1);
  require_same_shape(samples, labels.shape(), "the labels");
  const Value zero = zero_like(log_probabilities);
  Value counts = broadcast(cast(one_like(labels), DType::Bool), samples);
  if (ignored) {
    counts = !equal(labels, scalar_like(labels, *ignored));
    labels = select(counts, labels, zero_like(labels));
  }
  const Value weight = weights ? gather(*weights, labels, 0) : one_like(zero);
  const Value chosen = squeeze(gather_elements(log_probabilities, unsqueeze(labels, {1}), 1), {1});
  return {select(counts, -chosen * weight, zero), select(counts, weight, zero)};
}

}  // namespace tenon::frontend
