#include "tenon/driver/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "tenon/ir/composite.h"

namespace tenon::driver {

std::string to_string(const Target& target) {
  std::string text = target.kind;
  if (target.name != target.kind) text += " -name=" + to_option_text(target.name);
  text += " -host=" + target.host;
  for (const auto& [key, value] : target.attributes) {
    text += fmt::format(" -{}={}", key, to_option_text(value));
  }
  return text;
}

std::string to_string(const std::vector<Target>& targets) {
  std::vector<std::string> forms;
  for (const Target& target : targets) forms.push_back(to_string(target));
  return fmt::to_string(fmt::join(forms, ", "));
}

bool Target::knows(const Node& node) const {
  return version_of(node) <= ir_version &&
         (!node.composite || composites.contains(node.composite->name));
}

abi::Value call_hook(const Environment& environment, std::string_view hook, const Target& target,
                     std::vector<abi::Value> arguments) {
  arguments.insert(arguments.begin(), wire::encode(target));
  return environment.context.call(fmt::format("codegen.{}.{}", hook, target.kind),
                                  std::move(arguments));
}

std::vector<Memory> memories_of(const Environment& environment,
                                const std::vector<Target>& targets) {
  std::vector<std::set<std::pair<std::string, Attribute>>> choices(targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    const TargetKind& kind = environment.kinds.at(targets[i].kind);
    for (const auto& [name, value] : targets[i].attributes) {
      if (kind.attributes.at(name).is_settled_at_load) choices[i].emplace(name, value);
    }
  }
  const auto can_serve = [&](size_t owner, size_t guest) {
    return targets[owner].device == targets[guest].device &&
           environment.kinds.at(targets[owner].kind).can_share_device &&
           environment.kinds.at(targets[guest].kind).can_share_device &&
           std::ranges::includes(choices[owner], choices[guest]);
  };
  // Owners are found first: the targets that choose the most.
  std::multimap<size_t, size_t, std::greater<>> in_order;
  for (size_t i = 0; i < targets.size(); ++i) in_order.emplace(choices[i].size(), i);
  std::vector<Memory> memories(targets.size(), kHostMemory);
  std::vector<size_t> owners;
  for (const size_t i : std::views::values(in_order)) {
    if (targets[i].is_on_host()) continue;
    const auto owner =
        std::ranges::find_if(owners, [&](size_t each) { return can_serve(each, i); });
    memories[i] = static_cast<Memory>(owner != owners.end() ? *owner : owners.emplace_back(i));
  }
  return memories;
}

std::optional<std::string> why_cannot_compile(const Environment& environment,
                                              const Target& target) {
  if (auto reason = environment.why_unavailable("codegen.claim." + target.kind)) return reason;
  return environment.why_unavailable("codegen.build." + target.kind);
}

}  // namespace tenon::driver
