// Adds the nodes of a program's graphs to the IR.
#pragma once

#include "operators/operators.h"
#include "plugin_operators.h"

namespace tenon::torch {

// By the node's name, why it cannot be imported.
using Refusals = std::map<std::string, std::string>;

bool is_supported(const NodeDef& node, const PluginOperators& foreign);
// Those of its subgraphs too.
void for_each_node(const GraphDef& graph, const std::function<void(const NodeDef&)>& visit);

class NodeImporter {
 public:
  NodeImporter(Graph& graph, KnownValues& known, const PluginOperators& foreign);

  void set_random_key(Value key) { context_.random.key = key; }
  void add_nodes(Scope& scope);
  // Goes on after a node that fails, whose results become inputs.
  Refusals try_nodes(Scope& scope);
  // As wire::Imported::operators.
  const std::map<std::string, std::string>& operators() const { return operators_; }

 private:
  void add_node(Scope& scope, const NodeDef& node);
  void attempt(Scope& scope, const NodeDef& node, const Call::Spellings& spellings);
  void add_wrapped(Scope& scope, const NodeDef& node);
  std::vector<Value> add_subgraph(Scope& outer, const GraphDef& graph,
                                  const std::vector<Value>& arguments);
  void stand_in_for(Scope& scope, const NodeDef& node);

  ImportContext context_;
  const PluginOperators& foreign_;
  std::map<std::string, std::string> operators_;
};

}  // namespace tenon::torch
