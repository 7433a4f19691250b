#include "rotary.h"

#include <cmath>
#include <numbers>

#include "tenon/ir/quote.h"

namespace tenon::gguf {
namespace {

constexpr const char* kLongFactors = "rope_factors_long.weight";

int64_t original_context(const Model& model) {
  return model.count(".rope.scaling.original_context_length", model.count(".context_length"));
}

// YaRN stretches the pairs that turn slowly, leaves the fast ones, and blends those between.
void apply_yarn(const Model& model, double base, double stretch, Rotary& rotary) {
  const auto pairs = static_cast<double>(rotary.frequencies.size());
  const auto context = static_cast<double>(original_context(model));
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(context / (times * 2 * std::numbers::pi)) / std::log(base);
  };
  const double low =
      std::max(std::floor(pair_that_turns(model.real(".rope.scaling.yarn_beta_fast", 32))), 0.0);
  const double high = std::min(
      std::ceil(pair_that_turns(model.real(".rope.scaling.yarn_beta_slow", 1))), (2 * pairs) - 1);
  for (size_t i = 0; i < rotary.frequencies.size(); ++i) {
    const double share =
        std::clamp((static_cast<double>(i) - low) / std::max(high - low, 1e-3), 0.0, 1.0);
    rotary.frequencies[i] *= std::lerp(1.0, 1 / stretch, share);
  }
  if (stretch > 1) rotary.factor *= 1 + (0.1 * std::log(stretch));
}

}  // namespace

Rotary plain_rotary(int64_t pairs, double base) {
  Rotary rotary;
  for (int64_t i = 0; i < pairs; ++i)
    rotary.frequencies.push_back(
        std::pow(base, -static_cast<double>(i) / static_cast<double>(pairs)));
  return rotary;
}

Rotary scaled_rotary(const Model& model, Weights& weights, int64_t pairs, int64_t context) {
  const double base = model.real(".rope.freq_base", 10000);
  Rotary rotary = plain_rotary(pairs, base);
  rotary.factor = model.real(".rope.scaling.attn_factor", 1);
  // Llama 3 has one list of divisors. Phi-3 has one for its original context, and one for longer.
  const bool is_long = context > original_context(model);
  for (const auto& [name, applies] :
       {std::pair("rope_freqs.weight", true), std::pair("rope_factors_short.weight", !is_long),
        std::pair(kLongFactors, is_long)}) {
    if (!weights.has(name)) continue;
    const std::vector<double> divisors = weights.numbers(name, pairs);
    for (int64_t i = 0; applies && i < pairs; ++i) rotary.frequencies[i] /= divisors[i];
  }

  const std::string kind = model.text(".rope.scaling.type", "linear");
  const double stretch = model.real(".rope.scaling.factor", model.real(".rope.scale_linear", 0));
  if (kind == "none" || kind == "longrope" || stretch == 0) return rotary;
  if (kind == "linear") {
    for (double& frequency : rotary.frequencies) frequency /= stretch;
  } else if (kind == "yarn") {
    apply_yarn(model, base, stretch, rotary);
  } else {
    fail("the rotary scaling {} is not supported; export the model to ONNX", quote(kind));
  }
  return rotary;
}

int64_t natural_context(const Model& model, const Weights& weights) {
  return weights.has(kLongFactors) ? original_context(model) : model.count(".context_length");
}

}  // namespace tenon::gguf
