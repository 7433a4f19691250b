#include "tenon/driver/straight_lines.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tenon/driver/offer.h"
#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/ir/rewrite.h"

namespace tenon::driver {
namespace {

bool is_one_line(const Graph& graph, int ir_version) {
  return !has_control_flow(graph) && version_of(graph) <= ir_version;
}

Value clone_onto(Graph& graph, const Node& node, const std::map<NodeId, Value>& values) {
  std::vector<Value> operands;
  for (const NodeId operand : node.operands) operands.push_back(values.at(operand));
  return clone(graph, node, operands);
}

StraightLine cut_out(const Graph& graph, const std::vector<std::vector<NodeId>>& users,
                     const std::vector<NodeId>& nodes) {
  const auto inside = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
  std::set<NodeId> needed(nodes.begin(), nodes.end());
  for (const NodeId id : nodes) needed.insert(graph[id].operands.begin(), graph[id].operands.end());

  StraightLine line;
  std::map<NodeId, Value> values;
  for (const NodeId id : needed) {
    if (inside(id) || graph[id].op == Op::Constant) continue;
    values[id] = line.graph.add_input(fmt::format("v{}", id), graph[id].type);
    line.source.push_back(id);
  }
  for (const NodeId id : needed) {
    if (values.contains(id)) continue;
    values[id] = clone_onto(line.graph, graph[id], values);
    line.source.push_back(id);
  }
  for (const NodeId id : nodes) {
    if (!graph.is_output(id) && std::ranges::all_of(users[id], inside)) continue;
    line.graph.add_output(fmt::format("v{}", id), values[id].id());
  }
  return line;
}

// Adds `rewritten` to `graph` in place of `line`. `values` are those of the whole graph's nodes.
void splice(const StraightLine& line, const Graph& rewritten, Graph& graph,
            std::map<NodeId, Value>& values) {
  const auto same_ports = [&](const auto& before, const auto& after) {
    return std::ranges::equal(before, after, [&](const Graph::Port& a, const Graph::Port& b) {
      return a.name == b.name && line.graph[a.node].type == rewritten[b.node].type;
    });
  };
  if (!same_ports(line.graph.inputs(), rewritten.inputs()) ||
      !same_ports(line.graph.outputs(), rewritten.outputs())) {
    bug("a plugin's pass changed the inputs or outputs of its graph");
  }
  std::map<NodeId, Value> own;
  for (size_t i = 0; i < rewritten.inputs().size(); ++i) {
    own[rewritten.inputs()[i].node] = values.at(line.source[line.graph.inputs()[i].node]);
  }
  for (NodeId id = 0; id < rewritten.size(); ++id) {
    if (rewritten[id].op != Op::Input) own[id] = clone_onto(graph, rewritten[id], own);
  }
  for (size_t i = 0; i < rewritten.outputs().size(); ++i) {
    values[line.source[line.graph.outputs()[i].node]] = own.at(rewritten.outputs()[i].node);
  }
}

}  // namespace

std::vector<StraightLine> straight_lines(const Graph& graph, int ir_version) {
  std::vector<StraightLine> lines;
  if (is_one_line(graph, ir_version)) {
    lines.push_back({graph, std::vector<NodeId>(graph.size())});
    std::iota(lines[0].source.begin(), lines[0].source.end(), 0);
    return lines;
  }
  const std::vector<std::vector<NodeId>> users = graph.users();
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const bool is_newer = is_computed(graph[id]) && version_of(graph, graph[id]) > ir_version;
    if (is_computed(graph[id]) && !is_newer) nodes.push_back(id);
    if (!nodes.empty() && (is_newer || is_barrier(graph[id]) || id + 1 == graph.size())) {
      lines.push_back(cut_out(graph, users, std::exchange(nodes, {})));
    }
  }
  return lines;
}

Graph rewrite_straight_lines(const Graph& graph, int ir_version,
                             const std::function<Graph(const Graph&)>& pass) {
  if (is_one_line(graph, ir_version)) return pass(graph);
  const Graph whole = without_dead_nodes(graph);
  Graph result;
  std::map<NodeId, Value> values;
  for (const auto& [name, id] : whole.inputs()) values[id] = result.add_input(name, whole[id].type);
  NodeId next = 0;
  const auto copy_up_to = [&](NodeId end) {
    for (; next < end; ++next) {
      const bool is_in_a_line =
          is_computed(whole[next]) && version_of(whole, whole[next]) <= ir_version;
      if (whole[next].op == Op::Input || is_in_a_line) continue;
      values[next] = clone_onto(result, whole[next], values);
    }
  };
  for (const StraightLine& line : straight_lines(whole, ir_version)) {
    copy_up_to(line.source.back());
    splice(line, pass(line.graph), result, values);
  }
  copy_up_to(whole.size());
  for (const auto& [name, id] : whole.outputs()) result.add_output(name, values.at(id).id());
  return without_dead_nodes(result);
}

}  // namespace tenon::driver
