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
  // In as few runs as the model allows, and with logits only for the last. It gives their seconds.
  double append(int64_t count);
  // The JSON of tenon_session_profile, for one such run.
  std::string profile(int64_t count);

 private:
  serve::Buffers draw(int64_t tokens, int64_t rows);

  serve::Session session_;
  int64_t context_ = 0;
  int64_t most_tokens_ = 0;
  int64_t vocabulary_ = 0;
  int64_t drawn_ = 0;
};

}  // namespace tenon::cli
