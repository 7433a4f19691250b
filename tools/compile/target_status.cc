#include "tenon/compile/target_status.h"

#include "tenon/compile/summary.h"
#include "tenon/compile/target_resolver.h"

namespace tenon::compiler {
namespace {

void add_reason(TargetStatus& status, const std::string& reason) {
  status.reason += (status.reason.empty() ? "" : "; ") + reason;
}

// A claim hook fails if its library does not load, or lacks a tool of its own.
std::optional<std::string> why_cannot_claim(const Environment& environment, const Target& target) {
  if (auto reason = why_cannot_compile(environment, target)) return reason;
  try {
    call_hook(environment, "claim", target, {wire::encode(Graph())});
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

void examine(const Environment& environment, const Target& target, TargetStatus& status) {
  status.kind = target.kind;
  status.plugin = target.plugin;
  const std::optional<std::string> lack = why_cannot_claim(environment, target);
  status.can_compile = !lack;
  if (lack) add_reason(status, "cannot compile: " + *lack);
  try {
    status.device = probe(environment.context, target);
    status.can_run = true;
  } catch (const Error& error) {
    add_reason(status, fmt::format("cannot run: {}", error.what()));
  }
}

}  // namespace

std::vector<TargetStatus> target_statuses(const abi::Context& context) {
  const Environment environment(context);
  TargetResolver resolver(environment);
  resolver.check_tables();

  std::vector<TargetStatus> statuses;
  const auto add = [&](TargetStatus status) {
    try {
      examine(environment, resolver.resolve_name(status.name), status);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      status.reason = message.substr(0, message.find('\n'));
    }
    statuses.push_back(std::move(status));
  };
  for (const auto& [name, kind] : environment.kinds) add({name, name, kind.plugin});
  for (const auto& [name, kind] : environment.unavailable_kinds) {
    if (!environment.kinds.contains(name)) add({name, name, kind.plugin});
  }
  for (const auto& [name, table] : environment.settings.tables) {
    if (table.head != name && !environment.kinds.contains(name)) add({name, table.head});
  }
  return statuses;
}

}  // namespace tenon::compiler
