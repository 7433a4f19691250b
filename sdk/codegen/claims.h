// Answering a claim hook, for a target that takes nodes one at a time.
#pragma once

#include <functional>
#include <string>

#include "tenon/ir/wire.h"

namespace tenon::sdk {

// Claims each computed node against which `objection` gives no reason.
inline wire::Claims claim_each(
    const Graph& graph, const std::function<std::optional<std::string>(const Node&)>& objection) {
  wire::Claims claims;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input || graph[id].op == Op::Constant) continue;
    if (std::optional<std::string> reason = objection(graph[id])) {
      claims.reasons[id] = std::move(*reason);
    } else {
      claims.groups.push_back({id});
    }
  }
  return claims;
}

}  // namespace tenon::sdk
