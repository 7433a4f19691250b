#include "operators/named_activations.h"

#include "tenon/sdk/frontend/activations.h"

namespace tenon::onnx {

using namespace frontend;

Activation ActivationReader::read(const std::string& name) {
  const auto take = [](std::deque<double>& values, double otherwise) {
    if (values.empty()) return otherwise;
    const double value = values.front();
    values.pop_front();
    return value;
  };
  if (name == "Relu") return [](Value x) { return relu(x); };
  if (name == "Tanh") return [](Value x) { return tanh(x); };
  if (name == "Sigmoid") return [](Value x) { return sigmoid(x); };
  if (name == "Softsign") return [](Value x) { return softsign(x); };
  if (name == "Softplus") return [](Value x) { return softplus(x); };
  if (name == "HardSwish") return [](Value x) { return hard_swish(x); };
  if (name == "LeakyRelu") return [a = take(alphas_, 0.01)](Value x) { return leaky(x, x * a); };
  if (name == "Elu") return [a = take(alphas_, 1)](Value x) { return leaky(x, expm1(x) * a); };
  if (name == "ThresholdedRelu") {
    return [a = take(alphas_, 1)](Value x) { return thresholded_relu(x, a); };
  }
  if (name == "Affine") {
    return [a = take(alphas_, 1), b = take(betas_, 0)](Value x) { return x * a + b; };
  }
  if (name == "ScaledTanh") {
    return [a = take(alphas_, 1), b = take(betas_, 1)](Value x) { return tanh(x * b) * a; };
  }
  if (name == "ParametricSoftplus") {
    return [a = take(alphas_, 1), b = take(betas_, 1)](Value x) { return softplus(x * b) * a; };
  }
  if (name == "Selu") {
    return [a = take(alphas_, kSeluAlpha), b = take(betas_, kSeluGamma)](Value x) {
      return leaky(x, expm1(x) * a) * b;
    };
  }
  if (name == "Clip") {
    return [a = take(alphas_, 0), b = take(betas_, 0)](Value x) {
      return clamp(x, scalar_like(x, a), scalar_like(x, b));
    };
  }
  if (name != "HardSigmoid") fail("there is no activation '{}'", name);
  return [a = take(alphas_, 0.2), b = take(betas_, 0.5)](Value x) { return hard_sigmoid(x, a, b); };
}

}  // namespace tenon::onnx
