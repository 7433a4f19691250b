#include "tenon/driver/optimize.h"

#include <algorithm>

#include "tenon/driver/straight_lines.h"
#include "tenon/ir/decompose.h"
#include "tenon/ir/rewrite.h"

namespace tenon::driver {
namespace {

Graph run_plugin_pass(const Environment& environment, const PluginPass& pass, const Graph& graph) {
  return rewrite_straight_lines(graph, pass.ir_version, [&](const Graph& line) {
    const abi::Value result = environment.context.call("pass." + pass.name, {wire::encode(line)});
    try {
      return wire::decode_graph(result);
    } catch (const Error& error) {
      fail("pass.{} returned no valid graph: {}", pass.name, error.what());
    }
  });
}

}  // namespace

// A plugin's pass that does not run is just a known name, so it cannot upset the compile.
PassOptions pass_options(const Environment& environment, const std::vector<Target>& targets) {
  const Settings& settings = environment.settings;
  PassOptions options{settings.opt_level, settings.enabled_passes, settings.disabled_passes};
  std::vector<std::string>& known = options.target_pass_names;
  for (const auto& [name, kind] : environment.kinds) {
    known.insert(known.end(), kind.passes.begin(), kind.passes.end());
  }
  for (const PluginPass& pass : environment.passes) {
    const bool is_wanted = std::ranges::count(options.enable, pass.name) != 0 ||
                           std::ranges::any_of(targets, [&](const Target& target) {
                             return std::ranges::count(pass.kinds, target.kind) != 0;
                           });
    if (!is_wanted || std::ranges::count(options.disable, pass.name) != 0) {
      known.push_back(pass.name);
    } else if (const auto reason = environment.why_unavailable("pass." + pass.name)) {
      unavailable("cannot run the pass {}: {}", pass.name, *reason);
    } else {
      options.extra_passes.push_back(
          {pass.name, parse_pass_stage(pass.stage),
           std::bind_front(run_plugin_pass, std::cref(environment), pass)});
    }
  }
  return options;
}

Graph optimize(Graph graph, const std::vector<Target>& targets, const PassOptions& options) {
  graph = inline_composites(std::move(graph), [&](Value value) {
    return value.node().composite->is_encoding() ||
           std::ranges::any_of(targets,
                               [&](const Target& target) { return target.knows(value.node()); });
  });
  return without_dead_nodes(run_passes(std::move(graph), options));
}

}  // namespace tenon::driver
