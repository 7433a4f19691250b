// Recipes as TOML.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>

#include "tenon/recipe/recipe.h"
#include "tenon/support/read_toml.h"
#include "tenon/support/suggest.h"

namespace tenon::recipe {
namespace {

constexpr std::string_view kVersionKey = "tenon-recipe";
constexpr int64_t kVersion = 1;
constexpr std::array<std::string_view, 3> kInputNames{"float", "int8", "dynamic"};

void refuse_other_keys(const std::string& path, const toml::table& table,
                       const std::vector<std::string>& known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known, key.str()) != 0) continue;
    fail("{}: unknown key '{}'{}", origin_of(path, key.source()), key.str(),
         did_you_mean(std::string(key.str()), known));
  }
}

class ChoiceReader {
 public:
  ChoiceReader(const std::string& path, const toml::table& table) : path_(path), table_(table) {}

  Choice read() const {
    refuse_other_keys(path_, table_,
                      {"name", "weights", "input", "range", "shares-input", "smoothing", "mean",
                       "deviation", "error", "reason"});
    Choice choice{.layer = required("name"),
                  .weights = required("weights"),
                  .input = input(),
                  .shares_input = get<bool>("shares-input", "true or false").value_or(false),
                  .smoothing = numbers("smoothing"),
                  .mean = numbers("mean"),
                  .deviation = numbers("deviation"),
                  .error = get<double>("error", "a number"),
                  .reason = get<std::string>("reason", "a string").value_or(""),
                  .origin = origin_of(path_, table_.source())};
    if (std::ranges::any_of(choice.smoothing, [](float x) { return x <= 0; }))
      refuse("smoothing", "a list of positive numbers");
    if (table_.contains("range")) {
      const std::vector<float> ends = numbers("range");
      if (ends.size() != 2 || ends[0] > ends[1]) refuse("range", "[least, greatest]");
      choice.range = {ends[0], ends[1]};
    } else if (choice.input == Input::Int8) {
      fail(R"({}: input = "int8" needs a range; add one, or write input = "dynamic")",
           choice.origin);
    }
    return choice;
  }

 private:
  [[noreturn]] void refuse(const char* key, std::string_view form) const {
    fail("{}: '{}' must be {}", origin_of(path_, table_.get(key)->source()), key, form);
  }

  template <typename T>
  std::optional<T> get(const char* key, const char* form) const {
    if (!table_.contains(key)) return std::nullopt;
    if (!table_[key].value<T>()) refuse(key, form);
    return table_[key].value<T>();
  }

  std::string required(const char* key) const {
    if (auto text = get<std::string>(key, "a string")) return *text;
    fail("{}: this layer lacks '{}'", origin_of(path_, table_.source()), key);
  }

  Input input() const {
    constexpr const char* kForm = R"("float", "int8" or "dynamic")";
    const std::string name = get<std::string>("input", kForm).value_or("float");
    const auto* const found = std::ranges::find(kInputNames, name);
    if (found == kInputNames.end()) refuse("input", kForm);
    return static_cast<Input>(found - kInputNames.begin());
  }

  std::vector<float> numbers(const char* key) const {
    constexpr const char* kForm = "a list of finite numbers";
    std::vector<float> all;
    if (!table_.contains(key)) return all;
    if (!table_[key].is_array()) refuse(key, kForm);
    for (const toml::node& item : *table_[key].as_array()) {
      all.push_back(static_cast<float>(item.value<double>().value_or(NAN)));
      if (!std::isfinite(all.back())) refuse(key, kForm);
    }
    return all;
  }

  const std::string& path_;
  const toml::table& table_;
};

std::string as_toml_string(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

// Without a fraction or an exponent, TOML takes a number for an integer.
std::string as_toml_float(const std::string& number) {
  return number.find_first_not_of("-0123456789") == std::string::npos ? number + ".0" : number;
}

// Each reads back as the same float.
std::string list_entry(const char* key, const std::vector<float>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const float number : numbers) items.push_back(as_toml_float(fmt::to_string(number)));
  return items.empty() ? "" : fmt::format("{} = [{}]\n", key, fmt::join(items, ", "));
}

}  // namespace

std::string_view name_of(Input input) { return kInputNames.at(static_cast<size_t>(input)); }

std::string Choice::describe() const {
  if (rounds_input()) return input == Input::Int8 ? "int8" : "int8, dynamic";
  return is_float() ? weights : weights + " weights";
}

Recipe read_recipe(const std::string& path) {
  if (std::error_code absent; !std::filesystem::exists(path, absent)) {
    fail("there is no recipe '{0}'; `tenon quantize --save-recipe {0}` writes one", path);
  }
  const toml::table file = read_toml(path);
  const std::optional<int64_t> version = file[kVersionKey].value_exact<int64_t>();
  if (!version) {
    fail("'{}' is not a recipe, which starts with `{} = {}`", path, kVersionKey, kVersion);
  }
  if (*version != kVersion) {
    fail("'{}' is a recipe of version {}, and this Tenon reads {}; upgrade Tenon", path, *version,
         kVersion);
  }
  refuse_other_keys(path, file, {std::string(kVersionKey), "layer"});
  Recipe recipe;
  if (!file.contains("layer")) return recipe;
  if (!file["layer"].is_array_of_tables()) {
    fail("{}: each layer must start with [[layer]]", origin_of(path, file.get("layer")->source()));
  }
  std::set<std::string> names;
  for (const toml::node& layer : *file["layer"].as_array()) {
    const Choice& choice = recipe.emplace_back(ChoiceReader(path, *layer.as_table()).read());
    if (!names.insert(choice.layer).second)
      fail("{}: the layer '{}' is listed twice; keep one", choice.origin, choice.layer);
  }
  return recipe;
}

std::string to_toml(const Recipe& recipe) {
  std::string text = fmt::format(
      "# For `tenon compile --recipe`. To leave a layer as it is, write weights = \"float\".\n"
      "{} = {}\n",
      kVersionKey, kVersion);
  for (const Choice& choice : recipe) {
    text += fmt::format("\n[[layer]]\nname = {}\nweights = {}\n", as_toml_string(choice.layer),
                        as_toml_string(choice.weights));
    if (choice.input != Input::Float)
      text += fmt::format("input = \"{}\"\n", name_of(choice.input));
    if (choice.error)
      text += fmt::format("error = {}\n", as_toml_float(fmt::format("{:.2g}", *choice.error)));
    if (!choice.reason.empty()) text += fmt::format("reason = {}\n", as_toml_string(choice.reason));
    if (choice.input == Input::Int8 || choice.range != Range())
      text += list_entry("range", {choice.range.low, choice.range.high});
    if (choice.shares_input) text += "shares-input = true\n";
    text += list_entry("smoothing", choice.smoothing) + list_entry("mean", choice.mean) +
            list_entry("deviation", choice.deviation);
  }
  return text;
}

}  // namespace tenon::recipe
