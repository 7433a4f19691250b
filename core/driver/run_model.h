// Runs a loaded model once, on the compiler's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/ir/tensor.h"

namespace tenon::driver {

// The outputs are in the model's order.
std::vector<Tensor> run_model(const abi::Model& model, const std::map<std::string, Tensor>& inputs);
std::vector<Tensor> run_session(abi::Session& session, const std::map<std::string, Tensor>& inputs);

}  // namespace tenon::driver
