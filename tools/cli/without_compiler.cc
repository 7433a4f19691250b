// Stands for every part of the command that needs the driver, in a build of the runtime alone.
#include <map>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "compiler.h"

namespace tenon::cli {
namespace {

constexpr const char* kNoCompiler = "this Tenon was built without its compiler";

[[noreturn]] void refuse_model(const std::string& path) {
  unavailable(
      "cannot read '{}' as a model: {}, and takes only artifacts. Make one with `tenon compile` on "
      "a machine that has the whole of Tenon",
      path, kNoCompiler);
}

Json describe_target(const abi::Context& context, const Json& plugin, const std::string& kind) {
  std::string device;
  std::string obstacle = plugin.at("reason");
  try {
    if (obstacle.empty())
      device = parse_json(context.probe(to_text({{"kind", kind}}))).at("device");
  } catch (const Error& error) {
    obstacle = error.what();
  }
  return {{"name", kind},
          {"kind", kind},
          {"plugin", plugin.at("name")},
          {"can_compile", false},
          {"can_run", obstacle.empty()},
          {"device", device},
          {"reason", fmt::format("cannot compile: {}{}{}", kNoCompiler,
                                 obstacle.empty() ? "" : "; cannot run: ", obstacle)}};
}

}  // namespace

Json describe_targets(const abi::Context& context) {
  // The first available plugin of a kind has it.
  std::map<std::string, Json> plugin_of_kind;
  for (const Json& plugin : parse_json(context.plugins())) {
    for (const auto& target : plugin.at("targets").items()) {
      Json& holder = plugin_of_kind.try_emplace(target.key(), plugin).first->second;
      if (holder.at("available") == false && plugin.at("available") == true) holder = plugin;
    }
  }
  Json list = Json::array();
  for (const auto& [kind, plugin] : plugin_of_kind) {
    list.push_back(describe_target(context, plugin, kind));
  }
  return list;
}

std::string describe_model(const abi::Context&, const std::string& path) { refuse_model(path); }

NamedArrays load_model_inputs(const abi::Context&, const Options& options) {
  refuse_model(options.file);
}

serve::Model compile_and_load(const abi::Context&, const Options& options, const UsedFiles&,
                              const NamedArrays&, std::string&) {
  refuse_model(options.file);
}

void compile_command(const Options& options) { refuse_model(options.file); }
void quantize_command(const Options& options) { refuse_model(options.file); }
void verify_command(const Options& options) { refuse_model(options.file); }
void tune_command(const Options& options) { refuse_model(options.file); }
void plugins_check_command(const Options&) {
  unavailable("cannot check a plugin: {}", kNoCompiler);
}
void plugins_new_command(const Options&) { unavailable("cannot write a plugin: {}", kNoCompiler); }

}  // namespace tenon::cli
