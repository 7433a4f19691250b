// Runs a loaded model once, on the compiler's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/ir/tensor.h"

namespace tenon::driver {

// Inputs, and room for the outputs, on which any session with the same ports can run.
class RunBuffers {
 public:
  RunBuffers(abi::Session& session, std::map<std::string, Tensor> inputs);
  RunBuffers(const RunBuffers&) = delete;
  RunBuffers& operator=(const RunBuffers&) = delete;
  ~RunBuffers() = default;

  // The outputs share this memory, so the next run changes them.
  std::vector<Tensor> run(abi::Session& session);
  // The JSON of tenon_session_profile.
  std::string profile(abi::Session& session) {
    return session.profile(input_views_, output_views_);
  }
  // Sets every bit, which is a NaN, so that an element that the next run does not write shows.
  void spoil_outputs();

 private:
  std::map<std::string, Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<std::string> output_names_;
  std::vector<Ints> output_shapes_;
  std::vector<TenonNamedTensor> input_views_;
  std::vector<TenonNamedTensor> output_views_;
};

// The outputs are in the model's order.
std::vector<Tensor> run_model(const abi::Model& model, const std::map<std::string, Tensor>& inputs);
std::vector<Tensor> run_session(abi::Session& session, const std::map<std::string, Tensor>& inputs);

}  // namespace tenon::driver
