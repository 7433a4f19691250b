// Targets as users write them, before they are checked against any manifest.
//
//   llvm -mcpu=znver3 -mattr=+avx2,+fma     a kind, a preset or a named target, with options
//   {"kind": "llvm", "mcpu": "znver3"}      the same as an object
//   cuda -arch=sm_80,llvm    ["cuda", {...}]    lists
//   {"cuda": "cuda", "cpu": "llvm"}         a map from device to target; the host's comes last
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/runtime.h"
#include "tenon/ir/wire.h"

namespace tenon::driver {

using Attribute = wire::Target::Attribute;
using TargetAttributes = decltype(wire::Target::attributes);

struct TargetSpec {
  // An attribute, `name` or `host`.
  struct Option {
    std::string key;
    Attribute value;
    // Whether the value was written without quotes, so that a comma may have been meant to end it.
    bool bare = false;
    // Where it was written, for messages: a place in a file, a variable's name, or "command line".
    std::string origin;
  };

  std::string head;
  std::vector<Option> options;
  std::string origin;
  // The key that it had in a map.
  std::string device;
};

using IsTargetName = std::function<bool(const std::string&)>;

// In a bare value, a comma starts the next target if a space, a brace or a target's name follows.
std::vector<TargetSpec> parse_targets(std::string_view text, const std::string& origin,
                                      const IsTargetName& is_target_name);

// One JSON object, whose `kind` may be absent.
TargetSpec parse_target_object(std::string_view json, const std::string& origin);

// The value as an option's text.
std::string to_option_text(const Attribute& value);

std::string to_json(const TargetAttributes& attributes);

// `message`, after its origin unless that is the command line.
std::string located(const std::string& origin, const std::string& message);

template <typename... Args>
[[noreturn]] void fail_at(const std::string& origin, fmt::format_string<Args...> format,
                          Args&&... args) {
  fail("{}", located(origin, fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace tenon::driver
