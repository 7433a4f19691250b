#include "old_opsets.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace tenon::onnx {
namespace {

template <typename Kind>
Kind* attribute_if(NodeDef& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<Kind>(&found->second);
}

// Such as "FLOAT".
std::optional<int64_t> code_of_type(std::string name) {
  constexpr int64_t kOldCodes = 14;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "float") name = "float32";
  if (name == "double") name = "float64";
  for (int64_t code = 0; code < kOldCodes; ++code) {
    if (dtype_name(code) == name) return code;
  }
  return std::nullopt;
}

void restate_upsample(NodeDef& node) {
  const double* height = attribute_if<double>(node, "height_scale");
  const double* width = attribute_if<double>(node, "width_scale");
  if (height != nullptr && width != nullptr) {
    node.attributes["scales"] = std::vector<double>{1, 1, *height, *width};
    node.attributes.erase("height_scale");
    node.attributes.erase("width_scale");
  }
  auto* mode = attribute_if<std::string>(node, "mode");
  if (mode != nullptr && *mode == "bilinear") *mode = "linear";
}

}  // namespace

void restate_old_attributes(NodeDef& node, int64_t opset) {
  if (opset >= 7 || node.type.find('.') != std::string::npos) return;
  auto& attributes = node.attributes;
  // None of these changes what a model computes for inference.
  for (const char* name : {"broadcast", "consumed_inputs", "is_test", "output_sequence"})
    attributes.erase(name);
  if (node.type == "Concat") attributes.try_emplace("axis", int64_t{1});
  if (node.type == "Upsample") restate_upsample(node);
  if (auto pads = attributes.extract("paddings")) attributes["pads"] = pads.mapped();
  if (const auto* name = attribute_if<std::string>(node, "to")) {
    if (const auto code = code_of_type(*name)) attributes["to"] = *code;
  }
  const double* power = attribute_if<double>(node, "p");
  if (power != nullptr && *power == std::round(*power))
    attributes["p"] = int64_t{std::llround(*power)};
}

}  // namespace tenon::onnx
