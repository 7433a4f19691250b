#include "tenon/driver/target_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::driver {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kWordEnds = " \t\r\n,";

class Parser {
 public:
  Parser(std::string_view text, const std::string& origin, const IsTargetName& is_target_name,
         int depth = 0)
      : text_(text), rest_(text), origin_(origin), is_target_name_(is_target_name), depth_(depth) {}

  std::vector<TargetSpec> list() {
    skip_spaces();
    if (rest_.empty()) return {};
    do {
      skip_spaces();
      if (starts_json(rest_)) {
        add_json(json());
      } else {
        add_text();
      }
      skip_spaces();
    } while (take(','));
    if (!rest_.empty())
      refuse(fmt::format("expected a comma or an option -KEY=VALUE before '{}'", rest_));
    return std::move(specs_);
  }

  TargetSpec object(const OrderedJson& json) const {
    TargetSpec spec{.origin = origin_};
    for (const auto& [key, value] : json.items()) {
      if (key != "kind") {
        spec.options.push_back({key, attribute(key, value), false, origin_});
      } else if (value.is_string()) {
        spec.head = value;
      } else {
        refuse("'kind' must be a string");
      }
    }
    return spec;
  }

  // The JSON object or array that the rest starts with.
  OrderedJson json() {
    size_t end = 0;
    bool in_string = false;
    for (int depth = 0; end < rest_.size() && (end == 0 || depth > 0); ++end) {
      const char c = rest_[end];
      if (in_string && c == '\\') ++end;
      if (c == '"') in_string = !in_string;
      if (!in_string && (c == '{' || c == '[') && depth_ + ++depth > kDeepest) {
        refuse(fmt::format("it nests too deeply, past {} levels", kDeepest));
      }
      if (!in_string && (c == '}' || c == ']')) --depth;
    }
    try {
      return OrderedJson::parse(advance(end));
    } catch (const OrderedJson::exception& error) {
      const std::string_view what = error.what();
      refuse(fmt::format("not valid JSON: {}", what.substr(what.find(' ') + 1)));
    }
  }

 private:
  static constexpr int kDeepest = 8;

  static bool starts_json(std::string_view text) {
    return text.starts_with('{') || text.starts_with('[');
  }

  void add_text() {
    TargetSpec spec{.head = std::string(word(kWordEnds)), .origin = origin_};
    if (spec.head.empty() || spec.head.starts_with('-')) {
      refuse(spec.head.empty() ? "a comma has no target on one side"
                               : "options must follow the name of a target");
    }
    for (skip_spaces(); take('-'); skip_spaces()) spec.options.push_back(option());
    specs_.push_back(std::move(spec));
  }

  TargetSpec::Option option() {
    take('-');
    TargetSpec::Option result{std::string(word(" \t\r\n,=")), true, false, origin_};
    if (!take('=')) return result;
    result.bare = !rest_.starts_with('"') && !rest_.starts_with('\'');
    result.value = result.bare ? bare_value() : quoted_value();
    return result;
  }

  std::string bare_value() {
    std::string value(word(kWordEnds));
    while (rest_.starts_with(',')) {
      const std::string next(rest_.substr(1, rest_.find_first_of(kWordEnds, 1) - 1));
      if (next.empty() || starts_json(next) || is_target_name_(next)) break;
      value += advance(next.size() + 1);
    }
    return value;
  }

  // A backslash makes the next character plain.
  std::string quoted_value() {
    const char quote = advance(1).front();
    std::string value;
    while (!take(quote)) {
      take('\\');
      if (rest_.empty()) refuse("a quote is not closed");
      value += advance(1);
    }
    return value;
  }

  void add_json(const OrderedJson& json) {
    if (json.is_string()) {
      const auto& text = json.get_ref<const std::string&>();
      for (TargetSpec& spec : Parser(text, origin_, is_target_name_, depth_ + 1).list()) {
        specs_.push_back(std::move(spec));
      }
    } else if (json.is_array()) {
      for (const OrderedJson& item : json) add_json(item);
    } else if (!json.is_object()) {
      refuse(fmt::format("{} is neither a string nor an object", json.dump()));
    } else if (json.contains("kind")) {
      specs_.push_back(object(json));
    } else {
      add_map(json);
    }
  }

  void add_map(const OrderedJson& json) {
    const size_t first = specs_.size();
    for (const auto& [device, targets] : json.items()) {
      if (device != "host" && device != TENON_HOST_DEVICE) add_mapped(device, targets);
    }
    if (json.contains(TENON_HOST_DEVICE)) add_mapped(TENON_HOST_DEVICE, json[TENON_HOST_DEVICE]);
    const std::span<TargetSpec> mapped = std::span(specs_).subspan(first);
    if (!json.contains("host")) return;
    if (mapped.empty()) refuse("it has a host but no target; add the key 'kind'");
    for (TargetSpec& spec : mapped) {
      spec.options.push_back({"host", attribute("host", json["host"]), false, origin_});
    }
  }

  void add_mapped(const std::string& device, const OrderedJson& targets) {
    if (!targets.is_string() && !targets.is_structured()) refuse("it lacks the key 'kind'");
    const size_t first = specs_.size();
    add_json(targets);
    for (TargetSpec& spec : std::span(specs_).subspan(first)) spec.device = device;
  }

  Attribute attribute(const std::string& key, const OrderedJson& value) const {
    if (value.is_boolean()) return value.get<bool>();
    if (value.is_string()) return value.get<std::string>();
    // As text, a number too large for int64_t is refused rather than wrapped.
    if (value.is_number_integer()) return value.dump();
    if (value.is_array() && std::ranges::all_of(value, &OrderedJson::is_string)) {
      return value.get<std::vector<std::string>>();
    }
    refuse(fmt::format("'{}' must be a string, an integer, a boolean or a list of strings, not {}",
                       key, value.dump()));
  }

  std::string_view advance(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view word(std::string_view ends) { return advance(rest_.find_first_of(ends)); }
  void skip_spaces() { advance(rest_.find_first_not_of(kSpaces)); }
  bool take(char c) { return rest_.starts_with(c) && !advance(1).empty(); }

  [[noreturn]] void refuse(const std::string& problem) const {
    fail_at(origin_, "cannot read the target '{}': {}", text_, problem);
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& origin_;
  const IsTargetName& is_target_name_;
  int depth_;  // The JSON strings around the text.
  std::vector<TargetSpec> specs_;
};

// Quotes a value unless it reads back the same without, whatever targets there are.
std::string quoted_if_needed(const std::string& value) {
  bool plain = value.find_first_of(" \t\r\n\"'") == std::string::npos;
  for (size_t i = 0; i < value.size(); ++i) {
    if (value[i] == ',' && value[i + 1] != '+' && value[i + 1] != '-') plain = false;
  }
  if (plain) return value;
  std::string quoted = "'";
  for (const char c : value) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '\'';
}

}  // namespace

std::vector<TargetSpec> parse_targets(std::string_view text, const std::string& origin,
                                      const IsTargetName& is_target_name) {
  return Parser(text, origin, is_target_name).list();
}

TargetSpec parse_target_object(std::string_view json, const std::string& origin) {
  const IsTargetName none;
  Parser parser(json, origin, none);
  return parser.object(parser.json());
}

std::string to_option_text(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return quoted_if_needed(*text);
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  return quoted_if_needed(
      fmt::to_string(fmt::join(std::get<std::vector<std::string>>(value), ",")));
}

std::string to_json(const TargetAttributes& attributes) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : attributes) {
    json[key] = std::visit([](const auto& held) { return OrderedJson(held); }, value);
  }
  return json.dump();
}

std::string located(const std::string& origin, const std::string& message) {
  return origin.empty() || origin == "command line" ? message : origin + ": " + message;
}

}  // namespace tenon::driver
