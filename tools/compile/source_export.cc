#include "tenon/compile/source_export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "tenon/compile/web_export.h"
#include "tenon/driver/pipeline.h"
#include "tenon/ir/control.h"
#include "tenon/ir/decompose.h"
#include "tenon/ir/input_dims.h"
#include "tenon/support/atomic_file.h"

namespace tenon::compiler {
namespace {

std::string export_hook(const std::string& kind) { return "codegen.export." + kind; }

}  // namespace

ExportKind choose_export(const Environment& environment,
                         const std::vector<std::vector<Target>>& variants) {
  if (variants.size() == 1 && variants[0].size() == 1 &&
      environment.functions.contains(export_hook(variants[0][0].kind))) {
    return ExportKind::Source;
  }
  std::string obstacle;
  for (const std::vector<Target>& targets : variants) {
    for (const Target& target : targets) {
      const auto reason = why_not_for_the_web(environment, target);
      if (reason && obstacle.empty())
        obstacle = fmt::format("{} is not one: {}", target.name, *reason);
    }
  }
  if (obstacle.empty()) return ExportKind::Web;
  std::vector<std::string> able;
  for (const auto& [name, kind] : environment.kinds) {
    if (environment.functions.contains(export_hook(name))) able.push_back(name);
  }
  const std::string web = "For the web, list only targets that run there; " + obstacle;
  if (able.empty()) unavailable("no installed target can export a model as source. {}", web);
  fail("--export needs a single target that can export; give --target one of: {}. {}",
       fmt::join(able, ", "), web);
}

ExportedFiles files_of(const Target& target, const abi::Value& list) {
  ExportedFiles files;
  for (size_t i = 0; i < list.size(); ++i) {
    const std::string name(list[i][0].as_bytes());
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
      bug("target {} exported '{}', which is not a plain file name", target.name, name);
    }
    files[name] = list[i][1].as_bytes();
  }
  return files;
}

ExportedFiles export_sources(const Environment& environment, const Target& target,
                             const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_open(graph[id].type.shape) && graph[id].op == Op::Input) {
      fail(
          "cannot export the input '{}' as {}: exported code plans its memory beforehand. Give "
          "each dim a size or a range, as in --dim NAME=1..8",
          graph[id].origin, to_string(graph[id].type));
    }
    if (graph[id].symbols().contains(run_symbol())) {
      fail(
          "cannot export the node '{}': only Tenon's runtime counts runs for random numbers. Make "
          "its result an input of the model",
          graph[id].origin);
    }
    if (concerns_only_dims(graph[id])) {
      fail(
          "cannot export the node '{}': only Tenon's runtime can check that its sizes agree. Give "
          "the dims one size each with --dim",
          graph[id].origin);
    }
    if (class_of(graph[id].op) != OpClass::Control) continue;
    fail(
        "cannot export the node '{}': it is a branch, a loop or a size that depends on the data, "
        "which only Tenon's runtime can run. Compile without --export, or fix what decides it with "
        "--bind",
        graph[id].origin);
  }
  const Graph known = decompose_all(graph, [&](Value value) { return target.knows(value.node()); });
  return files_of(target,
                  call_hook(environment, "export", target,
                            {wire::encode(known), wire::encode(build_options(environment))}));
}

std::vector<std::string> write_exported(const ExportedFiles& files, const std::string& folder) {
  if (files.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot create the folder '{}': {}", folder, error.message());
  write_files(folder, files);
  std::vector<std::string> paths;
  for (const auto& [name, contents] : files) paths.push_back(std::filesystem::path(folder) / name);
  return paths;
}

}  // namespace tenon::compiler
