// Feeds a language model (sdk/frontend/language_model.h) made-up tokens.
#pragma once

#include "json.h"
#include "loaded_model.h"

namespace tenon::cli {

class TokenRunner {
 public:
  // `program` is a model's description.
  static bool takes(const Json& program);
  explicit TokenRunner(const LoadedModel& loaded);

  int64_t context() const { return context_; }
  void rewind(int64_t length) { session_.rewind(length); }
  // In as few runs as the model allows, and with logits only for the last.
  void append(int64_t count);
  // The JSON of tenon_session_profile, for one such run.
  std::string profile(int64_t count);

 private:
  using Start = std::function<void(abi::Session::Tensors inputs, abi::Session::Tensors outputs)>;
  void with_tensors(int64_t tokens, int64_t rows, const Start& start);

  abi::Session session_;
  int64_t context_ = 0;
  std::vector<int64_t> tokens_;
  std::vector<float> logits_;
  int64_t drawn_ = 0;
};

}  // namespace tenon::cli
