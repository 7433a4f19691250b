#include "tenon/driver/compile.h"

#include <algorithm>
#include <set>

#include "tenon/abi/cancellation.h"
#include "tenon/driver/compilation.h"
#include "tenon/driver/import.h"
#include "tenon/ir/rewrite.h"

namespace tenon::driver {
namespace {

// Joins modules into one graph by the names of their inputs and outputs.
class ModuleJoiner {
 public:
  void add(const Graph& module, size_t target) {
    const std::vector<bool> live = module.live();
    std::vector<Value> values(module.size());
    for (const auto& [name, id] : module.inputs()) {
      values[id] = connect(name, module[id].type);
      if (live[id]) read_.insert(name);
    }
    pinned_.resize(graph_.size());
    for (NodeId id = 0; id < module.size(); ++id) {
      if (module[id].op == Op::Input) continue;
      std::vector<Value> operands;
      for (const NodeId operand : module[id].operands) operands.push_back(values[operand]);
      values[id] = clone(graph_, module[id], operands);
    }
    pinned_.resize(graph_.size(), target);
    for (const auto& [name, id] : module.outputs()) {
      if (!named_.emplace(name, values[id]).second) {
        fail("a module's output '{}' has the name of an earlier input or output", name);
      }
      outputs_.push_back(name);
    }
  }

  std::pair<Graph, Pinned> finish() && {
    for (const std::string& name : outputs_) {
      if (!read_.contains(name)) graph_.add_output(name, named_.at(name).id());
    }
    return {std::move(graph_), std::move(pinned_)};
  }

 private:
  Value connect(const std::string& name, const TensorType& type) {
    const auto [entry, is_new] = named_.try_emplace(name);
    if (is_new) entry->second = graph_.add_input(name, type);
    if (entry->second.type() != type) {
      fail("one module has '{}' as {}, and another as {}", name, to_string(entry->second.type()),
           to_string(type));
    }
    return entry->second;
  }

  Graph graph_;
  Pinned pinned_;
  std::map<std::string, Value> named_;
  std::vector<std::string> outputs_;  // Of the modules.
  std::set<std::string> read_;
};

Report join_and_compile(const abi::Context& context, std::vector<TargetModule> modules,
                        const std::string& artifact, const CompileOptions& options) {
  Compilation compilation(context, options);
  std::vector<Located> list;
  std::vector<size_t> target_of;
  for (const TargetModule& module : modules) {
    const auto found = std::ranges::find(list, module.target, &Located::text);
    target_of.push_back(found - list.begin());
    if (found != list.end()) continue;
    list.push_back({module.target});
    if (compilation.resolve({list.back()}).size() != 1) {
      fail("a module takes one target, not the list '{}'", module.target);
    }
  }
  const std::vector<Target> targets = compilation.resolve(list);

  ModuleJoiner joiner;
  for (size_t i = 0; i < modules.size(); ++i) {
    const Target& target = targets[target_of[i]];
    joiner.add(compilation.optimize(std::move(modules[i].graph), {target}), target_of[i]);
  }
  auto [graph, pinned] = std::move(joiner).finish();
  compilation.add_variant(graph, targets, pinned);
  return std::move(compilation).write(artifact);
}

}  // namespace

std::string describe_model(const abi::Context& context, const std::string& path) {
  return std::string(
      call_importer(Environment(context), {.path = path, .describe = true}).as_bytes());
}

wire::Imported import_model(const abi::Context& context, const wire::ImportRequest& request) {
  return wire::decode_imported(call_importer(Environment(context), request));
}

Report compile_model(const abi::Context& context, const wire::ImportRequest& request,
                     const std::string& artifact, const CompileOptions& options) {
  return cancellable(options.cancellation, [&] {
    Compilation compilation(context, options);
    const std::vector<std::vector<Target>> variants = compilation.resolve_variants();
    compilation.add_variants(compilation.import(request), variants);
    return std::move(compilation).write(artifact);
  });
}

Report compile_graph(const abi::Context& context, wire::Imported model, const std::string& artifact,
                     const CompileOptions& options) {
  return cancellable(options.cancellation, [&] {
    Compilation compilation(context, options);
    compilation.add_variants(std::move(model), compilation.resolve_variants());
    return std::move(compilation).write(artifact);
  });
}

Report compile_modules(const abi::Context& context, std::vector<TargetModule> modules,
                       const std::string& artifact, const CompileOptions& options) {
  return cancellable(options.cancellation, [&] {
    return join_and_compile(context, std::move(modules), artifact, options);
  });
}

}  // namespace tenon::driver
