// What `run` and `bench` share.
#pragma once

#include <optional>

#include "array.h"
#include "options.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::cli {

// What to do where no -i is given.
enum class AbsentInputs : uint8_t { Refuse, MakeUp };

// The command line's artifact or model, loaded, with its inputs and room for its outputs.
class Runner {
 public:
  Runner(const Options& options, AbsentInputs absent);

  void run();
  // The JSON of tenon_session_profile.
  std::string profile() { return with_empty_caches().profile(input_views_, output_views_); }

  const abi::Context& context() const { return context_; }
  // The JSON of tenon_model_describe.
  const std::string& description() const { return description_; }
  // What the compiler has for --report; empty for an artifact.
  const std::string& explanation() const { return explanation_; }
  const NamedArrays& inputs() const { return inputs_; }
  // The outputs of the last run, at their true shapes.
  NamedArrays results();

 private:
  // Repeated runs would otherwise fill them, and each do more work than the last.
  abi::Session& with_empty_caches() {
    if (session_->length() != 0) session_->reset();
    return *session_;
  }

  abi::Context context_;
  std::string description_;
  std::string explanation_;
  std::optional<abi::Session> session_;
  NamedArrays inputs_;
  NamedArrays outputs_;
  std::vector<TenonNamedTensor> input_views_;
  std::vector<TenonNamedTensor> output_views_;
};

}  // namespace tenon::cli
