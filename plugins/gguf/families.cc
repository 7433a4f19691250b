#include "families.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tenon/ir/quote.h"

namespace tenon::gguf {
namespace {

constexpr Family kFamilies[] = {
    {.name = "gemma3",
     .gates_with_gelu = true,
     .scales_embeddings = true,
     .global_period = 6,
     .layers_scaled_by_width = 62},
    // Mistral and SmolLM too.
    {.name = "llama", .rotates_neighbours = true},
    {.name = "phi3"},
    {.name = "qwen2"},
    {.name = "qwen3"},
};

}  // namespace

const Family& family_of(const Model& model) {
  if (const std::string type = model.text("general.type", "model"); type != "model") {
    fail("{} holds no model, but its {}; give the model's own file", model.paths()[0],
         quote_if_needed(type));
  }
  const std::string name = model.text("general.architecture");
  std::vector<std::string_view> names;
  for (const Family& family : kFamilies) {
    if (names.emplace_back(family.name) != name) continue;
    if (model.integer(".expert_count", 0) == 0) return family;
    fail("{} is a mixture of experts, which is not supported; use a dense model", model.paths()[0]);
  }
  fail("{} has the architecture {}, but Tenon reads only {} from GGUF; export the model to ONNX",
       model.paths()[0], quote(name), fmt::join(names, ", "));
}

}  // namespace tenon::gguf
