#include "token_runner.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "tenon/abi/dtype.h"

namespace tenon::cli {

bool TokenRunner::takes(const Json& program) {
  return std::ranges::count(program.at("attachments"), Json("language")) != 0;
}

TokenRunner::TokenRunner(const LoadedModel& loaded)
    : session_(loaded.model.value()),
      context_(parse_json(loaded.model->attachment("language")).at("context")) {
  const TenonSignature* signature = nullptr;
  abi::perform(tenon_model_signature, loaded.model->get(), &signature);
  tokens_.resize(signature->inputs[0].largest.tensor.shape[0]);
  logits_.resize(signature->outputs[0].largest.tensor.shape[1]);
}

void TokenRunner::append(int64_t count) {
  while (count > 0) {
    const int64_t part = std::min(count, std::ssize(tokens_));
    count -= part;
    with_tensors(part, count == 0 ? 1 : 0,
                 [&](auto inputs, auto outputs) { session_.run(inputs, outputs); });
  }
}

std::string TokenRunner::profile(int64_t count) {
  std::string steps;
  with_tensors(std::min(count, std::ssize(tokens_)), 1,
               [&](auto inputs, auto outputs) { steps = session_.profile(inputs, outputs); });
  return steps;
}

void TokenRunner::with_tensors(int64_t tokens, int64_t rows, const Start& start) {
  // A prime, so that the tokens spread over the vocabulary.
  constexpr int64_t kStride = 7919;
  std::generate_n(tokens_.begin(), tokens,
                  [&] { return ++drawn_ * kStride % std::ssize(logits_); });
  const auto named = [](std::string_view name, DType dtype, void* data, int rank, int64_t* shape) {
    return TenonNamedTensor{
        name.data(), name.size(), {data, {kDLCPU, 0}, rank, info(dtype).dlpack, shape}};
  };
  int64_t last = -1;
  std::array<int64_t, 2> shape{rows, std::ssize(logits_)};
  start(std::array{named("tokens", DType::I64, tokens_.data(), 1, &tokens),
                   named("rows", DType::I64, &last, 1, &rows)},
        std::array{named("logits", DType::F32, logits_.data(), 2, shape.data())});
}

}  // namespace tenon::cli
