// Classification losses.
#include "tenon/sdk/frontend/losses.h"
#include "operators/operators.h"
#include "tenon/sdk/frontend/activations.h"

namespace tenon::onnx {
namespace {

Value negative_log_likelihood(Call& call, Value log_probabilities) {
  const auto [loss, weight] = label_losses(
      log_probabilities, call.input(1),
      call.has_input(2) ? std::optional(call.input(2)) : std::nullopt,
      call.has("ignore_index") ? std::optional(call.integer("ignore_index")) : std::nullopt);
  const std::string reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return loss;
  return reduction == "sum" ? sum_of_all(loss) : sum_of_all(loss) / sum_of_all(weight);
}

Results import_negative_log_likelihood(Call& call) {
  return negative_log_likelihood(call, require_rank(call.float_input(0), 2));
}

Results import_softmax_cross_entropy(Call& call) {
  const Value log_probabilities = log_softmax(require_rank(call.float_input(0), 2), 1);
  return std::vector{negative_log_likelihood(call, log_probabilities), log_probabilities};
}

constexpr Operator kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", import_negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", import_softmax_cross_entropy},
};

}  // namespace

std::span<const Operator> loss_operators() { return kLossOperators; }

}  // namespace tenon::onnx
