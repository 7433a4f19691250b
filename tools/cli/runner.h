// What `run` and `bench` share.
#pragma once

#include "loaded_model.h"

namespace tenon::cli {

// A session on a model's inputs, which must outlive it, with room for the outputs.
class Runner {
 public:
  explicit Runner(const LoadedModel& loaded);

  void run();
  // The JSON of tenon_session_profile.
  std::string profile() { return with_empty_caches().profile(input_views_, output_views_); }

  // The outputs of the last run, at their true shapes.
  NamedArrays results();

 private:
  // Repeated runs would otherwise fill them, and each do more work than the last.
  abi::Session& with_empty_caches() {
    if (session_.length() != 0) session_.reset();
    return session_;
  }

  abi::Session session_;
  NamedArrays outputs_;
  std::vector<TenonNamedTensor> input_views_;
  std::vector<TenonNamedTensor> output_views_;
};

}  // namespace tenon::cli
