#include "tenon/driver/offer.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "tenon/ir/composite.h"
#include "tenon/ir/decompose.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"

namespace tenon::driver {
namespace {

Expansion unexpanded(const Graph& graph) {
  std::vector<NodeId> ids(graph.size());
  std::iota(ids.begin(), ids.end(), 0);
  return {graph, ids, ids};
}

// Copies the nodes for which `make` gives a value. It must give one for every original node.
Expansion rebuild(
    const Expansion& from,
    const std::function<std::optional<Value>(NodeId, Graph&, std::vector<Value>)>& make) {
  Expansion to;
  std::vector<Value> values(from.graph.size());
  for (const Graph::Port& input : from.graph.inputs()) {
    values[input.node] = to.graph.add_input(input.name, from.graph[input.node].type);
    to.source.push_back(from.source[input.node]);
  }
  for (NodeId id = 0; id < from.graph.size(); ++id) {
    const Node& node = from.graph[id];
    if (node.op == Op::Input) continue;
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    to.graph.set_origin(node.origin);
    values[id] = make(id, to.graph, std::move(operands)).value_or(Value());
    to.source.resize(to.graph.size(), from.source[id]);
  }
  for (const Graph::Port& output : from.graph.outputs()) {
    to.graph.add_output(output.name, values[output.node].id());
  }
  for (const NodeId id : from.image) to.image.push_back(values[id].id());
  return to;
}

Expansion expand(const Expansion& from, const std::set<NodeId>& composites) {
  Decomposer decomposer;
  const Expansion both = rebuild(from, [&](NodeId id, Graph& graph, const auto& operands) {
    const Value copy = clone(graph, from.graph[id], operands);
    if (!composites.contains(id)) return copy;
    const Value result = decomposer(copy);
    // A body may give an operand, a constant or a piece of another result. Some piece must be new.
    const bool is_piece = result.id() > copy.id() && is_computed(result.node());
    return is_piece ? result : operation(Op::Reshape, {result}, {}, result.type());
  });
  const std::vector<bool> live = both.graph.live();
  return rebuild(both, [&](NodeId id, Graph& graph, const auto& operands) {
    return live[id] ? std::optional(clone(graph, both.graph[id], operands)) : std::nullopt;
  });
}

std::vector<NodeId> unclaimed_nodes(const Graph& graph, const wire::Claims& claims) {
  std::vector<bool> claimed(graph.size());
  for (const std::vector<NodeId>& group : claims.groups) {
    for (const NodeId id : group) {
      if (id >= graph.size()) bug("a claim hook took %{}, which the graph does not have", id);
      claimed[id] = true;
    }
  }
  std::vector<NodeId> unclaimed;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!claimed[id] && is_computed(graph[id])) unclaimed.push_back(id);
  }
  return unclaimed;
}

std::string reason_for(const wire::Claims& claims, NodeId id) {
  const auto found = claims.reasons.find(id);
  return found == claims.reasons.end() ? "it gives no reason" : found->second;
}

// Groups that touch the same original node become one, as do those with results of one composite.
std::vector<std::vector<NodeId>> original_groups(const Graph& graph, const Expansion& expansion,
                                                 const wire::Claims& claims) {
  std::vector<NodeId> parents(expansion.image.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](NodeId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  std::set<NodeId> claimed;
  for (const std::vector<NodeId>& group : claims.groups) {
    std::optional<NodeId> first;
    for (const NodeId piece : group) {
      if (!is_computed(expansion.graph[piece])) continue;
      const NodeId id = expansion.source[piece];
      if (!first) first = id;
      parents[root(id)] = root(*first);
      claimed.insert(id);
    }
  }
  std::map<CompositeUse, NodeId> first_results;
  for (const NodeId id : claimed) {
    if (!graph[id].composite) continue;
    parents[root(id)] = root(first_results.emplace(use_of(graph[id]), id).first->second);
  }
  std::map<NodeId, std::vector<NodeId>> by_root;
  for (const NodeId id : claimed) by_root[root(id)].push_back(id);
  std::vector<std::vector<NodeId>> groups;
  groups.reserve(by_root.size());
  for (auto& [id, group] : by_root) groups.push_back(std::move(group));
  return groups;
}

// The nodes keep their numbers. What a withheld node reads is an output, so that no pattern takes
// it to be unused.
Graph withholding(const Graph& graph, const std::set<NodeId>& withheld) {
  Graph shown;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input || withheld.contains(id)) {
      shown.add_input(fmt::format("v{}", id), graph[id].type);
    } else {
      shown.add(graph[id]);
    }
  }
  std::set<NodeId> outputs;
  for (const Graph::Port& output : graph.outputs()) outputs.insert(output.node);
  for (const NodeId id : withheld)
    outputs.insert(graph[id].operands.begin(), graph[id].operands.end());
  for (const NodeId id : outputs) shown.add_output(fmt::format("out{}", id), id);
  return shown;
}

wire::Claims refuse_open(const Graph& graph) {
  wire::Claims claims;
  for (NodeId id = 0; id < graph.size(); ++id)
    claims.reasons[id] = "it needs a range for each dim, as in --dim NAME=MIN..MAX";
  return claims;
}

wire::Claims claim_known(const Environment& environment, const Target& target, const Graph& graph) {
  std::set<NodeId> withheld;
  for (NodeId id = 0; id < graph.size(); ++id) {
    // Even as a stand-in, a tensor of an open size is more than the plugin can read.
    if (version_of(Node{.type = graph[id].type}) > target.ir_version) return refuse_open(graph);
    if (!target.knows(graph[id])) withheld.insert(id);
  }
  const abi::Value shown =
      withheld.empty() ? wire::encode(graph) : wire::encode(withholding(graph, withheld));
  wire::Claims claims = wire::decode_claims(call_hook(environment, "claim", target, {shown}));
  for (std::vector<NodeId>& group : claims.groups) {
    std::erase_if(group, [&](NodeId id) { return withheld.contains(id); });
  }
  for (const NodeId id : withheld) {
    const Node& node = graph[id];
    claims.reasons[id] = fmt::format("it does not know {}",
                                     node.composite ? node.composite->name : name_of(node.op));
  }
  return claims;
}

}  // namespace

Claimant claimant_for(const Environment& environment, const Target& target) {
  return {target.name, std::bind_front(claim_known, std::cref(environment), std::cref(target))};
}

Offer solicit(const Graph& graph, const ClaimHook& claim) {
  const wire::Claims whole = claim(graph);
  // For each composite whose decomposition was refused in part, why.
  std::map<NodeId, std::string> refused;
  Expansion expansion = unexpanded(graph);
  wire::Claims claims = whole;
  while (true) {
    std::set<NodeId> composites;
    std::map<NodeId, std::string> reasons;
    const size_t refused_before = refused.size();
    for (const NodeId piece : unclaimed_nodes(expansion.graph, claims)) {
      const NodeId id = expansion.source[piece];
      const Op op = expansion.graph[piece].op;
      if (class_of(op) == OpClass::Composite && !refused.contains(id)) {
        composites.insert(piece);
      } else if (op != graph[id].op) {
        refused.try_emplace(
            id, fmt::format("{}; nor does it take the {} of its decomposition: {}",
                            reason_for(whole, id), name_of(op), reason_for(claims, piece)));
      } else {
        reasons[id] = refused.contains(id) ? refused[id] : reason_for(claims, piece);
      }
    }
    if (refused.size() > refused_before) {
      // Pieces of those composites may be in other nodes' groups, so start again without them.
      expansion = unexpanded(graph);
      claims = whole;
    } else if (!composites.empty()) {
      expansion = expand(expansion, composites);
      claims = claim(expansion.graph);
    } else {
      wire::Claims result{original_groups(graph, expansion, claims), std::move(reasons)};
      return {std::move(expansion), std::move(result)};
    }
  }
}

}  // namespace tenon::driver
