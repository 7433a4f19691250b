// The activations that recurrent and fused operators name in their attributes.
#pragma once

#include <deque>
#include <functional>

#include "tenon/ir/graph.h"

namespace tenon::onnx {

using Activation = std::function<Value(Value)>;

// Each activation takes, in turn, as many of the alphas and betas as it has parameters.
class ActivationReader {
 public:
  ActivationReader(const std::vector<double>& alphas, const std::vector<double>& betas)
      : alphas_(alphas.begin(), alphas.end()), betas_(betas.begin(), betas.end()) {}

  Activation read(const std::string& name);

 private:
  std::deque<double> alphas_;
  std::deque<double> betas_;
};

}  // namespace tenon::onnx
