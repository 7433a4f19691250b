// Classification losses.
#include "operators/operators.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Value negative_log_likelihood(Call& call, Value log_probabilities) {
  Value target = cast(call.input(1), DType::I64);
  Shape samples = log_probabilities.shape();
  samples.erase(samples.begin() + 1);
  require_same_shape(samples, target.shape(), "the labels");
  const Value zero = zero_like(log_probabilities);
  Value counts = broadcast(cast(one_like(target), DType::Bool), samples);
  if (call.has("ignore_index")) {
    counts = !equal(target, scalar_like(target, call.integer("ignore_index")));
    target = select(counts, target, zero_like(target));
  }
  const Value weight = call.has_input(2) ? gather(call.input(2), target, 0) : one_like(zero);
  const Value chosen = squeeze(gather_elements(log_probabilities, unsqueeze(target, {1}), 1), {1});
  const Value loss = select(counts, -chosen * weight, zero);

  const std::string reduction = call.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Value x) {
    return reshape(reduce(Op::ReduceSum, x, axes_from(0, x.rank())), {});
  };
  if (reduction == "none") return loss;
  return reduction == "sum" ? total(loss) : total(loss) / total(select(counts, weight, zero));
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
