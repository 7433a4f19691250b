#include <nlohmann/json.hpp>

#include "commands.h"
#include "compiler.h"
#include "context.h"
#include "terminal.h"

namespace tenon::cli {

void targets_command(const Options& options) {
  const Json targets = describe_targets(open_context(options));
  if (options.json) return print_json(targets);
  if (targets.empty()) {
    return print_message("No target is installed. `tenon plugins list` shows the plugins found.");
  }

  Table table("<<<<<");
  table.add({"Target", "Plugin", "Compiles", "Runs", "Device"});
  std::string reasons;
  for (const Json& target : targets) {
    const auto yes_or_no = [&](const char* key) { return target.at(key) == true ? "yes" : "no"; };
    const std::string name = target.at("name");
    const std::string reason = target.at("reason");
    table.add({name, target.at("plugin"), yes_or_no("can_compile"), yes_or_no("can_run"),
               target.at("device")});
    if (!reason.empty()) reasons += fmt::format("\n{}: {}", name, reason);
  }
  table.print();
  print_lines(reasons);
}

}  // namespace tenon::cli
