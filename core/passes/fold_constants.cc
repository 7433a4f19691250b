#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/control.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// The most multiply-adds that one node may take. Beyond it, a target is the better place.
constexpr double kMaxWork = 1 << 28;
// The constants held at one time have at most this many times the elements of the model's own, and
// this many more.
constexpr double kMaxGrowth = 4;
constexpr double kSpareElements = 1 << 26;

bool is_static(const Node& node) {
  return is_constant(node.type.shape) &&
         std::ranges::all_of(node.attributes,
                             [](const auto& attribute) { return is_constant(attribute.second); });
}

double elements_of(const Node& node) {
  return static_cast<double>(element_count(node.type.shape).constant());
}

// For the operations that do more than pass over their operands; zero for the others.
double work_of(const Graph& graph, const Node& node) {
  const auto operand = [&](size_t index) -> const Node& { return graph[node.operands[index]]; };
  const auto size = [](const Dim& dim) { return static_cast<double>(dim.constant()); };
  switch (node.op) {
    case Op::MatMul: return elements_of(node) * size(operand(0).type.shape.back());
    case Op::Conv:
      return elements_of(node) * elements_of(operand(1)) /
             std::max(size(node.type.shape.back()), 1.0);
    case Op::MaxPool:
    case Op::SumPool: return elements_of(node) * size(element_count(node.dims("sizes")));
    case Op::Attention:
      return (elements_of(node) + elements_of(operand(0))) *
             size(second_last(operand(1).type.shape));
    case Op::Kernel: return size(node.dims("flops")[0]);
    default: return 0;
  }
}

// A result may be small, or about the size of its operands, as a padded weight is. The bound by
// `model_elements` stops a chain of such nodes from doubling a tensor again and again.
bool within_budget(const Graph& graph, const Node& node, double model_elements) {
  if (work_of(graph, node) > kMaxWork) return false;
  if (elements_of(node) <= kSmallConstantElements) return true;
  if (node.op == Op::Broadcast) return elements_of(node) == elements_of(graph[node.operands[0]]);
  double operand_elements = 0;
  for (const NodeId operand : node.operands) operand_elements += elements_of(graph[operand]);
  return elements_of(node) <= 2 * std::min(operand_elements, model_elements);
}

// For each node, whether its value will be known: it is a constant, or is to be evaluated.
// Quantised weights stay so, for the targets that multiply integers, and a named composite for the
// target that knows it.
std::vector<bool> plan_folding(const Graph& graph) {
  double model_elements = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Constant) model_elements += elements_of(graph[id]);
  }
  std::vector<bool> known(graph.size());
  std::vector<int64_t> uses = count_uses(graph);
  double room = ((kMaxGrowth - 1) * model_elements) + kSpareElements;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    known[id] =
        node.op == Op::Constant ||
        (node.op != Op::Input && class_of(node.op) != OpClass::Control &&
         node.op != Op::Dequantize && !node.composite && is_static(node) &&
         std::ranges::all_of(node.operands, [&](NodeId operand) { return known[operand]; }) &&
         within_budget(graph, node, model_elements) && elements_of(node) <= room);
    if (!known[id] || node.op == Op::Constant) continue;
    room -= elements_of(node);
    for (const NodeId operand : node.operands) {
      if (--uses[operand] == 0) room += elements_of(graph[operand]);
    }
  }
  return known;
}

// Matrix products can read a tied embedding transposed, so it need not be stored twice.
void keep_transposes_of_tied_weights(const Graph& graph, std::vector<bool>& known) {
  const std::vector<std::vector<NodeId>> users = graph.users();
  std::vector<bool> stored(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    stored[id] = std::ranges::any_of(users[id], [&](NodeId user) { return !known[user]; });
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (known[id] && node.op == Op::Transpose && stored[node.operands[0]] &&
        elements_of(node) > kSmallConstantElements &&
        std::ranges::all_of(
            users[id], [&](NodeId user) { return !known[user] && graph[user].op == Op::MatMul; })) {
      known[id] = false;
    }
  }
}

// The evaluator wants a graph, and the whole one would keep every weight alive.
Tensor evaluate_constant(Node node, const std::vector<Tensor>& operands) {
  Graph graph;
  for (size_t i = 0; i < operands.size(); ++i) {
    node.operands[i] = graph.add_constant(operands[i]).id();
  }
  return evaluate_node(graph, graph.add(std::move(node)).node(), operands);
}

// Takes a graph's nodes, and lets go of each tensor after its last use.
class Folder {
 public:
  explicit Folder(Graph& graph)
      : known_(plan_folding(graph)),
        uses_(count_uses(graph)),
        scope_ends_(scope_ends(graph)),
        placed_(graph.size()),
        outputs_(graph.outputs()) {
    keep_transposes_of_tied_weights(graph, known_);
    for (const Graph::Port& input : graph.inputs()) {
      placed_[input.node] = result_.add_input(input.name, graph[input.node].type).id();
    }
    nodes_.reserve(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) nodes_.push_back(graph[id]);
    graph = {};
  }

  Graph fold() && {
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].op == Op::Input || nodes_[id].op == Op::Constant) continue;
      const std::vector<NodeId> operands = nodes_[id].operands;
      if (!known_[id] || !evaluate(id)) {
        for (NodeId& operand : nodes_[id].operands) operand = place(operand);
        place(id);
      }
      for (const NodeId operand : operands) {
        if (--uses_[operand] == 0) nodes_[operand].tensor = {};
      }
    }
    for (const Graph::Port& output : outputs_) result_.add_output(output.name, place(output.node));
    return std::move(result_);
  }

 private:
  // A loop or a branch may never run, so an index that is out of range there is left to the run.
  bool evaluate(NodeId id) {
    Node& node = nodes_[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : node.operands) {
      if (nodes_[operand].op != Op::Constant) return false;
      operands.push_back(nodes_[operand].tensor);
    }
    try {
      node = {
          .op = Op::Constant, .tensor = evaluate_constant(node, operands), .origin = node.origin};
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED || scope_ends_[id] == nodes_.size()) throw;
      return false;
    }
    return true;
  }

  // A constant enters the result only when something that stays needs it.
  NodeId place(NodeId id) {
    std::optional<NodeId>& placed = placed_[id];
    if (!placed) placed = result_.add(nodes_[id]).id();
    return *placed;
  }

  std::vector<bool> known_;
  std::vector<int64_t> uses_;
  std::vector<NodeId> scope_ends_;
  std::vector<std::optional<NodeId>> placed_;
  std::vector<Graph::Port> outputs_;
  std::vector<Node> nodes_;
  Graph result_;
};

}  // namespace

Graph fold_constants(Graph graph) {
  graph = without_dead_nodes(graph);
  return Folder(graph).fold();
}

}  // namespace tenon
