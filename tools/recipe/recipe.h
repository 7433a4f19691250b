// How each layer of a model is quantised. With the model, it settles every number of the result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::recipe {

// Formats of weights. Any other name is that of an `encoding.` hook.
inline constexpr std::string_view kFloat = "float";
inline constexpr std::string_view kFloat16 = "float16";
inline constexpr std::string_view kInt8 = "int8";
inline constexpr std::string_view kInt4 = "int4";

// What a layer's input is rounded to. It stays a float unless the weights are int8.
enum class Input : uint8_t {
  Float,
  Int8,     // Over a fixed range.
  Dynamic,  // Over each row's own range, or that of a whole image.
};
std::string_view name_of(Input input);

struct Range {
  float low = 0;
  float high = 0;

  bool operator==(const Range&) const = default;
};

struct Choice {
  std::string layer;
  std::string weights{kFloat};
  Input input = Input::Float;
  // Of the input once it is centred and smoothed.
  Range range;
  // Whether the input's other readers also get the rounded tensor, so that only it is stored.
  bool shares_input = false;

  // Each is empty, or has a number for each channel of the input.
  // The input is divided by this, and the weights are multiplied.
  std::vector<float> smoothing;
  // A bias makes up for what rounding the weights does to the mean. A matmul rounds its input less
  // the mean.
  std::vector<float> mean;
  // How much the input varies. Blocks of weights get the scales that suit the busiest channels.
  std::vector<float> deviation;

  // For people: the outputs' error if only this layer is quantised, and why this was chosen.
  std::optional<double> error;
  std::string reason;
  // Where it was read, for messages.
  std::string origin;

  bool is_float() const { return weights == kFloat; }
  bool rounds_input() const { return weights == kInt8 && input != Input::Float; }
  // Such as "int8", or "int4 weights".
  std::string describe() const;
};

using Recipe = std::vector<Choice>;

Recipe read_recipe(const std::string& path);
std::string to_toml(const Recipe& recipe);

}  // namespace tenon::recipe
