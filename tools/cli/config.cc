#include <nlohmann/json.hpp>

#include "commands.h"
#include "context.h"
#include "json.h"
#include "terminal.h"

namespace tenon::cli {

void config_command(const Options& options) {
  const Json config = parse_json(open_context(options).config());
  Table table("<<");
  for (const Json& entry : config.at("entries")) {
    const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
    table.add({text("key") + " = " + text("value"), "# " + text("origin")});
  }
  table.print();
}

}  // namespace tenon::cli
