#include "tenon/ir/walk.h"

#include <algorithm>

#include "tenon/abi/breach_message.h"
#include "tenon/abi/error.h"
#include "tenon/ir/control.h"

namespace tenon {
namespace {

class Walker {
 public:
  Walker(const Graph& graph, DimValues dims, const NodeEvaluator& evaluator)
      : graph_(graph),
        evaluator_(evaluator),
        live_(graph.live()),
        ends_(scope_ends(graph)),
        last_use_(graph.size()),
        dims_(std::move(dims)),
        values_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!live_[id]) continue;
      values_[id] = graph[id].tensor;
      for (const NodeId operand : graph[id].operands) last_use_[operand] = id;
    }
    for (const Graph::Port& output : graph.outputs()) last_use_[output.node] = graph.size();
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph_.inputs()[i].node] = inputs[i];
    run_between(0, graph_.size());
    std::vector<Tensor> outputs;
    for (const Graph::Port& output : graph_.outputs()) outputs.push_back(values_[output.node]);
    return outputs;
  }

 private:
  void run_between(NodeId first, NodeId end) {
    for (NodeId id = first; id < end; ++id) {
      const Node& node = graph_[id];
      if (!live_[id] || node.op == Op::Input || node.op == Op::Constant) continue;
      switch (node.op) {
        case Op::SetDim:
          assign(node.dims("dims"),
                 node.operands.empty() ? node.dims("value")
                                       : Shape{std::get<int64_t>(values_[node.operands[0]].at(0))});
          break;
        case Op::Require:
          if (value_of(node, "holds") > 0) break;
          fail("{}", breach_message(node.origin, node.message,
                                    to_ints(substitute(node.dims("shown"), dims_))));
        case Op::Loop: id = run_loop(id); break;
        case Op::If: id = run_branch(id); break;
        case Op::Carried:
        case Op::Result: values_[id] = handed_[node.operands[0]][node.integer("position")]; break;
        default: compute(id);
      }
    }
  }

  void compute(NodeId id) {
    const std::vector<Tensor> operands = operands_of(id, 0);
    for (const NodeId operand : graph_[id].operands) {
      // A later pass may need what comes from outside the scope.
      if (last_use_[operand] == id && ends_[operand] == ends_[id]) values_[operand] = {};
    }
    values_[id] = evaluator_(graph_[id], operands, dims_);
  }

  // This and the next return the last marker.
  NodeId run_loop(NodeId start) {
    const NodeId end = ends_[start];
    const Node& header = graph_[start];
    const Node& footer = graph_[end];
    const bool counts_passes = footer.dims("passes") != header.dims("count");
    std::vector<Tensor>& carried = handed_[start] = operands_of(start, 0);
    std::vector<std::vector<Tensor>> kept(footer.operands.size() - 1 - carried.size());
    assign(header.dims("dims"), header.dims("first"));
    if (counts_passes) assign(footer.dims("passes"), {0});

    bool proceed = true;
    for (int64_t pass = 0; proceed && pass < value_of(header, "count"); ++pass) {
      if (counts_passes) assign(footer.dims("passes"), {pass + 1});
      assign(header.dims("index"), {pass});
      run_between(start + 1, end);
      std::vector<Tensor> given = operands_of(end, 1);
      for (size_t i = 0; i < kept.size(); ++i) kept[i].push_back(given[carried.size() + i]);
      std::copy_n(given.begin(), carried.size(), carried.begin());
      proceed = value_of(footer, "proceed") > 0;
      assign(header.dims("dims"), footer.dims("next"));
    }
    std::vector<Tensor>& results = handed_[end] = carried;
    for (const std::vector<Tensor>& rows : kept) {
      results.push_back(stack(graph_[footer.operands[results.size() + 1]].type, rows));
    }
    return end;
  }

  NodeId run_branch(NodeId start) {
    const NodeId middle = ends_[start];
    const NodeId end = ends_[middle];
    const bool is_true = value_of(graph_[start], "condition") > 0;
    run_between((is_true ? start : middle) + 1, is_true ? middle : end);
    handed_[end] = operands_of(is_true ? middle : end, 1);
    assign(graph_[end].dims("dims"), graph_[end].dims(is_true ? "then" : "else"));
    return end;
  }

  Tensor stack(const TensorType& row_type, const std::vector<Tensor>& rows) const {
    Ints shape = to_ints(substitute(row_type.shape, dims_));
    shape.insert(shape.begin(), std::ssize(rows));
    return Tensor::make(row_type.dtype, shape, [&](void* memory) {
      auto* next = static_cast<std::byte*>(memory);
      for (const Tensor& row : rows) next = std::ranges::copy(row.bytes(), next).out;
    });
  }

  std::vector<Tensor> operands_of(NodeId id, size_t first) const {
    std::vector<Tensor> operands;
    for (const NodeId operand : std::span(graph_[id].operands).subspan(first)) {
      operands.push_back(values_[operand]);
    }
    return operands;
  }

  int64_t value_of(const Node& node, std::string_view attribute) const {
    return substitute(node.dims(attribute), dims_)[0].constant();
  }

  void assign(const Shape& symbols, const Shape& sizes) {
    const Ints values = to_ints(substitute(sizes, dims_));
    for (size_t i = 0; i < values.size(); ++i) {
      symbols[i].as_symbol()->check_value(values[i]);
      dims_[*symbols[i].as_symbol()] = values[i];
    }
  }

  const Graph& graph_;
  const NodeEvaluator& evaluator_;
  std::vector<bool> live_;
  std::vector<NodeId> ends_;
  std::vector<NodeId> last_use_;
  DimValues dims_;
  std::vector<Tensor> values_;
  // What each marker hands to its Carried or Result nodes.
  std::map<NodeId, std::vector<Tensor>> handed_;
};

}  // namespace

Shape substitute(Shape dims, const DimValues& values) {
  for (Dim& dim : dims) {
    dim = dim.substitute([&](const Symbol& symbol) -> std::optional<Dim> {
      const auto found = values.find(symbol);
      if (found == values.end()) fail("the dim '{}' has no value", symbol.name);
      symbol.check_value(found->second);
      return found->second;
    });
  }
  return dims;
}

std::vector<Tensor> walk(const Graph& graph, const std::vector<Tensor>& inputs, DimValues dims,
                         const NodeEvaluator& evaluator) {
  return Walker(graph, std::move(dims), evaluator).run(inputs);
}

}  // namespace tenon
