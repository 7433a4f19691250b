#include "tenon/compile/target_resolver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "tenon/compile/host.h"
#include "tenon/support/attribute_trust.h"
#include "tenon/support/paths.h"
#include "tenon/support/suggest.h"

namespace tenon::compiler {
namespace {

using driver::Attribute;
using driver::AttributeRule;
using driver::Environment;
using driver::fail_at;
using driver::Located;
using driver::located;
using driver::parse_targets;
using driver::read_preset;
using driver::Target;
using driver::TargetKind;
using driver::TargetSpec;
using driver::to_option_text;
using Names = std::vector<std::string>;
using Option = TargetSpec::Option;

constexpr std::string_view kFarOrigin = "the far side";

template <typename Map>
Names keys_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

Names split_at_commas(const std::string& text) {
  Names items;
  for (const auto item : std::views::split(text, ',')) items.emplace_back(item.begin(), item.end());
  return items;
}

std::optional<Attribute> convert_text(const std::string& text, const std::string& type) {
  if (type == "string") return text;
  if (type == "list") return split_at_commas(text);
  if (type == "bool") {
    if (text == "true" || text == "1") return true;
    if (text == "false" || text == "0") return false;
    return std::nullopt;
  }
  int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (stop != end || error != std::errc()) return std::nullopt;
  return number;
}

std::optional<Attribute> convert(const Attribute& value, const std::string& type) {
  if (const auto* text = std::get_if<std::string>(&value)) return convert_text(*text, type);
  if (type == (std::holds_alternative<bool>(value) ? "bool" : "list")) return value;
  return std::nullopt;
}

Names texts_of(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return {*text};
  const auto* items = std::get_if<Names>(&value);
  return items != nullptr ? *items : Names();
}

std::string_view describe_type(const std::string& type) {
  if (type == "string") return "a string";
  if (type == "int") return "an integer";
  return type == "bool" ? "true or false" : "a list of strings";
}

void check_choice(const Attribute& value, const AttributeRule& rule, const Option& option) {
  if (const auto* items = std::get_if<Names>(&value)) {
    for (const std::string& item : *items) {
      if (item.empty() || item.find(',') != std::string::npos) {
        fail_at(option.origin, "an item of '{}' may not be empty or hold a comma", option.key);
      }
      check_choice(item, rule, option);
    }
    return;
  }
  if (rule.choices.empty() || std::ranges::count(rule.choices, value) != 0) return;
  Names choices;
  for (const Attribute& choice : rule.choices) choices.push_back(to_option_text(choice));
  const std::string given = to_option_text(value);
  fail_at(option.origin, "'{}' must be one of {}, not '{}'{}", option.key, fmt::join(choices, ", "),
          given, did_you_mean(given, choices));
}

const std::string& text_of(const Option& option) {
  const auto* text = std::get_if<std::string>(&option.value);
  if (text == nullptr || text->empty()) fail_at(option.origin, "'{}' must be a string", option.key);
  return *text;
}

// The last `name` among the options, or else the head.
std::string name_of(const TargetSpec& spec) {
  std::string name = spec.head;
  for (const Option& option : spec.options) {
    if (option.key == "name") name = text_of(option);
  }
  return name;
}

// `over`, on top of the kind and the options of `base`.
TargetSpec layered(const TargetSpec& base, TargetSpec over) {
  over.head = base.head;
  over.options.insert(over.options.begin(), base.options.begin(), base.options.end());
  return over;
}

// Gives a target the kind whose `also` it matches. A triple matches by its first parts.
void respell(TargetSpec& spec, const Environment& environment) {
  for (const auto& [name, kind] : environment.kinds) {
    const auto matches = [&, &also = kind.also](const Option& option) {
      const std::string written =
          fmt::format("{} -{}={}-", spec.head, option.key, to_option_text(option.value));
      return written.starts_with(also + '-');
    };
    if (kind.also.empty() || std::erase_if(spec.options, matches) == 0) continue;
    spec.head = name;
    return;
  }
}

}  // namespace

TargetResolver::TargetResolver(const Environment& environment)
    : environment_(environment),
      presets_(find_presets(environment)),
      packages_(read_packages(environment)) {}

std::vector<Target> TargetResolver::resolve(const std::vector<Located>& list) {
  const Names known = names();
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(known, name) != 0;
  };
  std::vector<Located> hosts = far_host();
  if (environment_.settings.host) hosts.push_back(*environment_.settings.host);

  std::vector<Target> targets;
  for (const auto& [text, origin] : list) {
    for (const TargetSpec& spec : parse_targets(text, origin, is_known)) {
      Target target = check(with_far_defaults(with_table(spec)), hosts);
      if (std::ranges::count(targets, target.name, &Target::name) != 0) {
        fail_at(origin,
                "the target '{}' is listed twice. To use a kind twice, name one of them: "
                "with -name=NAME, or in a [target.NAME] table with kind = \"{}\"",
                target.name, target.kind);
      }
      note_files(target);
      targets.push_back(std::move(target));
    }
  }
  if (targets.empty()) {
    fail_at(list.empty() ? "" : list.front().origin,
            "{}. List one with --target, or in `targets` in tenon.toml; those installed are: {}",
            hosts.empty() ? "no target is listed" : "a host is given, but no target",
            fmt::join(keys_of(environment_.kinds), ", "));
  }
  const std::string host = settle_host(hosts);
  for (Target& target : targets) target.host = host;
  return targets;
}

Target TargetResolver::resolve_name(const std::string& name) {
  std::vector<Located> hosts = far_host();
  Target target = check(with_far_defaults(with_table({.head = name})), hosts);
  target.host = settle_host(hosts);
  return target;
}

void TargetResolver::check_tables() {
  for (const auto& [name, table] : environment_.settings.tables) {
    const TargetSpec spec = with_table({.head = name, .origin = table.origin});
    std::vector<Located> hosts;
    Names others = names();
    std::erase(others, spec.head);
    if (environment_.kinds.contains(spec.head)) {
      check(spec, hosts);
    } else if (!environment_.unavailable_kinds.contains(spec.head) &&
               !packages_.by_target.contains(spec.head) &&
               (packages_.meant_targets.contains(spec.head) ||
                !did_you_mean(spec.head, others).empty())) {
      refuse_unknown(spec.head, table.origin);
    }
  }
}

// All that may stand at the head of a target, installed or not.
Names TargetResolver::names() const {
  Names all;
  for (const Names& some :
       {keys_of(environment_.kinds), keys_of(environment_.settings.tables), keys_of(presets_),
        keys_of(environment_.unavailable_kinds), keys_of(packages_.by_target)}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

TargetSpec TargetResolver::without_preset(const TargetSpec& spec) {
  if (environment_.kinds.contains(spec.head) || !presets_.contains(spec.head)) return spec;
  const std::string& path = presets_.at(spec.head);
  files_.insert(path);
  return layered(read_preset(path), spec);
}

// The result's head is a kind, and its options hold all but the manifest's defaults.
TargetSpec TargetResolver::with_table(const TargetSpec& spec) {
  const std::map<std::string, TargetSpec>& tables = environment_.settings.tables;
  if (const auto table = tables.find(spec.head);
      table != tables.end() && table->second.head != spec.head) {
    TargetSpec named = without_preset(table->second);
    named.options.push_back({"name", spec.head, false, spec.origin});
    TargetSpec result = layered(named, spec);
    result.origin = named.origin;
    return result;
  }
  TargetSpec result = without_preset(spec);
  const auto table = tables.find(name_of(result));
  if (table == tables.end()) return result;
  const TargetSpec defaults = without_preset(table->second);
  return defaults.head == result.head ? layered(defaults, result) : result;
}

std::vector<Located> TargetResolver::far_host() const {
  const abi::FarSide* far_side = environment_.context.far_side();
  if (far_side == nullptr) return {};
  return {{far_side->host(), std::string(kFarOrigin)}};
}

// They describe one machine together, so a target that sets any of them gets none.
TargetSpec TargetResolver::with_far_defaults(TargetSpec spec) const {
  abi::FarSide* far_side = environment_.context.far_side();
  if (far_side == nullptr || !environment_.kinds.contains(spec.head)) return spec;
  const TargetSpec native = driver::parse_target_object(
      far_side->native_attributes(spec.head, name_of(spec)), std::string(kFarOrigin));
  for (const Option& option : native.options) {
    if (std::ranges::count(spec.options, option.key, &Option::key) != 0) return spec;
    const Names texts = texts_of(check_option(spec.head, option));
    if (needs_trust(environment_.kinds.at(spec.head).attributes.at(option.key).names_code, texts)) {
      fail("the far side may not set '{}' of {}, which names code or a file; set it in --target",
           option.key, spec.head);
    }
  }
  spec.options.insert(spec.options.begin(), native.options.begin(), native.options.end());
  return spec;
}

// Adds the hosts that the target states to `hosts`.
Target TargetResolver::check(TargetSpec spec, std::vector<Located>& hosts) {
  respell(spec, environment_);
  if (!environment_.kinds.contains(spec.head)) {
    refuse_unknown(
        spec.head, spec.origin,
        spec.device.empty()
            ? ""
            : fmt::format(" under the key '{}' (an object without 'kind' maps devices to targets)",
                          spec.device));
  }
  const TargetKind& kind = environment_.kinds.at(spec.head);
  if (!spec.device.empty() && spec.device != kind.device) {
    fail_at(spec.origin, "the target {} runs on the device '{}', but is listed under '{}'",
            spec.head, kind.device, spec.device);
  }

  Target target{{.kind = spec.head, .name = name_of(spec)},
                kind.plugin,
                kind.device,
                kind.ir_version,
                kind.composites};
  std::map<std::string, Located> stated_hosts;
  for (const auto& [key, rule] : kind.attributes) {
    if (rule.fallback) target.attributes[key] = *rule.fallback;
  }
  for (const Option& option : spec.options) {
    if (option.key == "host") {
      stated_hosts[option.key] = {text_of(option), option.origin};
    } else if (option.key != "name") {
      set_attribute(target, option);
      if (kind.attributes.at(option.key).is_host) stated_hosts[option.key].origin = option.origin;
    }
  }
  for (const auto& [key, rule] : kind.attributes) {
    if (rule.is_host) stated_hosts[key].text = target.get<std::string>(key);
  }
  for (const auto& [key, host] : stated_hosts) {
    if (host.text.empty()) continue;
    hosts.push_back({host.text, located(host.origin, fmt::format("-{} of {}", key, target.name))});
  }
  return target;
}

void TargetResolver::set_attribute(Target& target, const Option& option) {
  Attribute value = check_option(target.kind, option);
  const AttributeRule& rule = environment_.kinds.at(target.kind).attributes.at(option.key);
  const Environment::Untrusted& untrusted = environment_.untrusted;
  Names texts = texts_of(value);
  if (!untrusted.file.empty() && file_of_origin(option.origin) == untrusted.file &&
      needs_trust(rule.names_code, texts)) {
    ignored_.insert(fmt::format("{}: the attribute '{}' of {} is ignored {}", option.origin,
                                option.key, target.name, untrusted.reason));
    return;
  }
  if (rule.is_path) {
    for (std::string& text : texts) text = resolve_path(text, option.origin);
    value = rule.type == "list" ? Attribute(texts) : Attribute(texts[0]);
  }
  target.attributes[option.key] = std::move(value);
}

void TargetResolver::note_files(const Target& target) {
  for (const auto& [key, value] : target.attributes) {
    if (!environment_.kinds.at(target.kind).attributes.at(key).is_path) continue;
    for (const std::string& path : texts_of(value)) {
      if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) {
        files_.insert(path);
      }
    }
  }
}

Attribute TargetResolver::check_option(const std::string& kind, const Option& option) const {
  const std::map<std::string, AttributeRule>& rules = environment_.kinds.at(kind).attributes;
  if (!rules.contains(option.key)) {
    Names keys = keys_of(rules);
    keys.insert(keys.end(), {"host", "name"});
    fail_at(option.origin, "the target {} has no attribute '{}'{}\nIt takes: {}", kind, option.key,
            did_you_mean(option.key, keys), fmt::join(keys, ", "));
  }
  const AttributeRule& rule = rules.at(option.key);
  if (option.bare && rule.type != "list") {
    const Names pieces = split_at_commas(std::get<std::string>(option.value));
    for (const std::string& piece : pieces | std::views::drop(1)) {
      if (piece.starts_with('+') || piece.starts_with('-')) continue;
      refuse_unknown(piece, option.origin,
                     fmt::format(" after -{} (quote a value that holds a comma)", option.key));
    }
  }
  const std::optional<Attribute> value = convert(option.value, rule.type);
  if (!value) {
    fail_at(option.origin, "the attribute '{}' of {} must be {}, not '{}'", option.key, kind,
            describe_type(rule.type), to_option_text(option.value));
  }
  check_choice(*value, rule, option);
  return *value;
}

void TargetResolver::refuse_unknown(const std::string& name, const std::string& origin,
                                    const std::string& context) const {
  const std::string installed =
      environment_.kinds.empty()
          ? "No target is installed"
          : fmt::format("Installed targets: {}", fmt::join(keys_of(environment_.kinds), ", "));
  const auto lacks = [&](const std::string& reason) {
    unavailable("{}\n{}", located(origin, fmt::format("the target '{}' {}", name, reason)),
                installed);
  };
  if (environment_.unavailable_kinds.contains(name)) {
    lacks("is not available: " + environment_.unavailable_kinds.at(name).reason);
  }
  if (packages_.by_target.contains(name)) {
    lacks(
        fmt::format("is not installed; the package {} provides it", packages_.by_target.at(name)));
  }
  if (packages_.meant_targets.contains(name)) {
    fail_at(origin, "unknown target '{}'{}; its name in Tenon is '{}'", name, context,
            packages_.meant_targets.at(name));
  }
  Names others = names();
  std::erase(others, name);
  fail_at(origin, "unknown target '{}'{}{}\n{}", name, context, did_you_mean(name, others),
          installed);
}

}  // namespace tenon::compiler
