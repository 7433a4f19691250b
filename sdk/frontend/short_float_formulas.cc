#include "tenon/sdk/frontend/short_float_formulas.h"

#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/wide_arithmetic.h"

namespace tenon::frontend {
namespace {

class Formulas {
 public:
  Formulas(const Graph& graph, const std::set<NodeId>& seams)
      : graph_(graph),
        seams_(seams),
        users_(graph.users()),
        varies_(graph.size()),
        must_round_(graph.size()),
        is_wide_(graph.size()) {
    const std::vector<bool> live = graph.live();
    for (auto& users : users_) std::erase_if(users, [&](NodeId user) { return !live[user]; });
    for (NodeId id = 0; id < graph.size(); ++id) {
      varies_[id] = graph[id].op == Op::Input || class_of(graph[id].op) == OpClass::Control ||
                    varying_operands(id) > 0;
    }
    for (NodeId id = graph.size(); id-- > 0;) must_round_[id] = is_needed_rounded(id);
    for (NodeId id = 0; id < graph.size(); ++id) is_wide_[id] = follows_a_seam(id);
    for (NodeId id = graph.size(); id-- > 0;) is_wide_[id] = is_wide_[id] || leads_to_seams(id);
  }

  Value widened(Value copy, NodeId id) const {
    const std::vector<NodeId>& sources = graph_[id].operands;
    // A wide node's copy is a cast from its float32 value.
    const auto operand = [&](size_t i) {
      return gives_float32(sources[i]) ? copy.operand(i).operand(0) : widen(copy.operand(i));
    };
    if (seams_.contains(id)) return !is_wide_[id] && gives_float32(sources[0]) ? operand(0) : copy;
    if (!is_wide_[id]) return copy;
    std::vector<Value> operands;
    for (size_t i = 0; i < sources.size(); ++i) operands.push_back(operand(i));
    Node node = copy.node();
    node.type.dtype = DType::F32;
    return cast(clone(copy.graph(), node, operands), copy.dtype());
  }

 private:
  bool is_link(NodeId id) const { return passes_on_float32(graph_, graph_[id]); }
  bool gives_float32(NodeId id) const { return is_wide_[id] && !must_round_[id]; }
  int64_t varying_operands(NodeId id) const {
    return std::ranges::count_if(graph_[id].operands, [&](NodeId each) { return varies_[each]; });
  }

  // If one user needs the rounded value all take it, or a value could differ from itself. A guard
  // such as `sum > 0` rounds for itself alone.
  bool is_needed_rounded(NodeId id) const {
    return std::ranges::any_of(users_[id], [&](NodeId user) {
      if (is_link(user)) return class_of(graph_[user].op) == OpClass::Movement && must_round_[user];
      const bool is_guard = graph_[user].type.dtype == DType::Bool &&
                            std::ranges::all_of(graph_[user].operands, [&](NodeId operand) {
                              return operand == id || !varies_[operand];
                            });
      return !is_guard && !seams_.contains(user);
    });
  }

  // A factor such as the root of a head's size draws no tensor into its formula.
  bool follows_a_seam(NodeId id) const {
    if (seams_.contains(id)) return is_short_float(graph_[id].type.dtype);
    return is_link(id) && std::ranges::any_of(graph_[id].operands, [&](NodeId operand) {
             return gives_float32(operand) && varies_[operand] == varies_[id];
           });
  }

  // A product of two tensors may be a sum of squares. A layer stays whole, with its bias.
  bool leads_to_seams(NodeId id) const {
    const Node& node = graph_[id];
    const auto is_product = [&](NodeId each) {
      return graph_[each].op == Op::MatMul || graph_[each].op == Op::Conv;
    };
    const bool is_bias = node.op == Op::Add && varying_operands(id) == 1 &&
                         std::ranges::any_of(node.operands, is_product);
    const bool is_dot =
        node.op == Op::MatMul && is_short_float(node.type.dtype) && varying_operands(id) == 2;
    // Moving a weight or an input rounds nothing, and an embedding must not be stored wide.
    const bool only_moves = class_of(node.op) == OpClass::Movement &&
                            std::ranges::none_of(node.operands, [&](NodeId operand) {
                              return is_link(operand) || is_product(operand);
                            });
    if (is_bias || only_moves || !(is_link(id) || is_dot) || must_round_[id] ||
        graph_.is_output(id))
      return false;
    return std::ranges::any_of(users_[id], [&](NodeId user) { return takes_float32(user); }) &&
           std::ranges::all_of(users_[id],
                               [&](NodeId user) { return takes_float32(user) || !is_link(user); });
  }

  bool takes_float32(NodeId id) const { return is_wide_[id] || seams_.contains(id); }

  const Graph& graph_;
  const std::set<NodeId>& seams_;
  std::vector<std::vector<NodeId>> users_;
  // Whether a node depends on an input's values.
  std::vector<bool> varies_;
  std::vector<bool> must_round_;
  std::vector<bool> is_wide_;
};

}  // namespace

Graph widen_formulas(const Graph& graph, const std::set<NodeId>& seams) {
  if (seams.empty()) return without_dead_nodes(graph);
  const Formulas formulas(graph, seams);
  return rewrite(graph, [&](Value copy, NodeId id) { return formulas.widened(copy, id); });
}

}  // namespace tenon::frontend
