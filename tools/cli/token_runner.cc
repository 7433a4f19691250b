#include "token_runner.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::cli {

bool TokenRunner::takes(const Json& program) {
  return std::ranges::count(program.at("attachments"), Json("language")) != 0;
}

TokenRunner::TokenRunner(const LoadedModel& loaded)
    : session_(loaded.model.value()),
      context_(parse_json(loaded.model->attachment("language")).at("context")) {
  const Json program = parse_json(loaded.description);
  Json tokens = program.at("inputs").at(0).at("shape").at(0);
  for (const Json& dim : program.at("symbols")) {
    if (dim.at("name") == tokens) tokens = dim.at("max");
  }
  most_tokens_ = tokens;
  vocabulary_ = program.at("outputs").at(0).at("shape").at(1);
}

double TokenRunner::append(int64_t count) {
  double seconds = 0;
  while (count > 0) {
    const int64_t part = std::min(count, most_tokens_);
    count -= part;
    seconds += session_.time(draw(part, count == 0 ? 1 : 0));
  }
  return seconds;
}

std::string TokenRunner::profile(int64_t count) {
  return session_.profile(draw(std::min(count, most_tokens_), 1));
}

serve::Buffers TokenRunner::draw(int64_t tokens, int64_t rows) {
  // A prime, so that the tokens spread over the vocabulary.
  constexpr int64_t kStride = 7919;
  const serve::Arrays inputs{serve::Array::allocate("tokens", DType::I64, {tokens}),
                             serve::Array::allocate("rows", DType::I64, {rows})};
  std::generate_n(reinterpret_cast<int64_t*>(inputs[0].data()), tokens,
                  [&] { return ++drawn_ * kStride % vocabulary_; });
  std::fill_n(reinterpret_cast<int64_t*>(inputs[1].data()), rows, -1);
  return session_.make_buffers(inputs);
}

}  // namespace tenon::cli
