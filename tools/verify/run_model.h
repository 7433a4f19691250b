// Runs a loaded model once, on the compiler's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/ir/tensor.h"
#include "tenon/serve/model.h"

namespace tenon::driver {

// Both share the elements.
serve::Arrays to_arrays(const std::map<std::string, Tensor>& tensors);
std::vector<Tensor> to_tensors(const serve::Arrays& arrays);

// The outputs are in the model's order.
std::vector<Tensor> run_model(const serve::Model& model,
                              const std::map<std::string, Tensor>& inputs);
std::vector<Tensor> run_session(serve::Session& session,
                                const std::map<std::string, Tensor>& inputs);

}  // namespace tenon::driver
