#include <algorithm>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/input_dims.h"
#include "tenon/ir/type_rules.h"
#include "tenon/ir/verify.h"

namespace tenon {
namespace {

std::vector<std::string_view> attribute_names(Op op) {
  switch (op) {
    case Op::DimValue: return {"value"};
    case Op::Iota:
    case Op::Concat:
    case Op::Gather:
    case Op::GatherElements:
    case Op::RunningSum:
    case Op::RunningProduct:
    case Op::Scatter:
    case Op::ScatterSum:
    case Op::ScatterProduct:
    case Op::ScatterMin:
    case Op::ScatterMax:
    case Op::Softmax: return {"axis"};
    case Op::UpdateSlice: return {"axis", "wraps"};
    case Op::Composite: return {"result"};
    case Op::Merge: return {"span", "count", "descending"};
    case Op::ArgSort: return {"count", "descending"};
    case Op::Transpose: return {"permutation"};
    case Op::Slice: return {"starts", "steps"};
    case Op::Pad: return {"low", "high", "interior"};
    case Op::Window: return {"sizes", "strides", "dilations"};
    case Op::ReduceSum:
    case Op::ReduceProduct:
    case Op::ReduceMin:
    case Op::ReduceMax: return {"axes"};
    case Op::Conv: return {"groups", "strides", "dilations", "low", "high"};
    case Op::MaxPool:
    case Op::SumPool: return {"sizes", "strides", "dilations", "low", "high"};
    case Op::Gelu: return {"approximate"};
    case Op::Kernel: return {"dims", "flops", "groups"};
    case Op::SetDim: return {"dims", "value"};
    case Op::Require: return {"holds", "shown"};
    case Op::Loop: return {"index", "count", "dims", "first"};
    case Op::EndLoop: return {"proceed", "passes", "dims", "next"};
    case Op::If: return {"condition"};
    case Op::EndIf: return {"dims", "then", "else"};
    case Op::Carried:
    case Op::Result: return {"position"};
    default: return {};
  }
}

bool has_value(const Node& node) {
  return class_of(node.op) != OpClass::Control || node.op == Op::Carried || node.op == Op::Result;
}

// The type rule of one that does has checked which marker it is.
bool starts_with_marker(Op op) {
  return class_of(op) == OpClass::Control && op != Op::SetDim && op != Op::Loop;
}

void verify_nodes(const Graph& graph);

void verify_node(const Graph& graph, const Node& node) {
  const std::vector<std::string_view> known = attribute_names(node.op);
  for (const auto& [name, values] : node.attributes) {
    if (std::ranges::find(known, name) == known.end()) fail("there is no attribute '{}'", name);
  }
  if (node.op != Op::Constant && node.tensor.size() != 0) fail("only a constant holds a tensor");
  if (node.op != Op::Kernel && node.kernel) fail("only a kernel node holds a kernel");
  if (node.op != Op::Require && !node.message.empty()) fail("only a requirement has a message");
  if (node.kernel) verify(*node.kernel);
  if (node.op != Op::Composite && node.composite) fail("only a composite node holds a composite");
  if (node.composite) verify_nodes(node.composite->body);
  for (size_t i = starts_with_marker(node.op) ? 1 : 0; i < node.operands.size(); ++i) {
    if (!has_value(graph[node.operands[i]])) fail("%{} has no value", node.operands[i]);
  }
  if (const TensorType type = infer_type(graph, node); type != node.type) {
    fail("its type is {}, but its rule gives {}", to_string(node.type), to_string(type));
  }
}

void verify_names(const std::vector<Graph::Port>& ports, std::string_view role) {
  std::set<std::string_view> names;
  for (const Graph::Port& port : ports) {
    if (!names.insert(port.name).second) fail("two {} are named '{}'", role, port.name);
  }
}

void verify_symbols(const Graph& graph) {
  std::set<Symbol> bound{seed_symbol(), run_symbol()};
  for (const Graph::Port& input : graph.inputs()) {
    for (const Dim& dim : graph[input.node].type.shape) {
      if (const Symbol* symbol = symbol_bound_by(dim)) bound.insert(*symbol);
    }
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (Symbol& symbol : symbols_set_by(graph[id])) bound.insert(std::move(symbol));
  }
  const std::vector<Symbol> symbols = graph.symbols();
  for (size_t i = 0; i < symbols.size(); ++i) {
    const auto& [serial, name, range, typical] = symbols[i];
    if (serial != 0) fail("the dim '{}' is a kernel's variable", name);
    if (range.min > range.max) fail("the range of the dim '{}' is empty", name);
    if (i > 0 && symbols[i - 1].name == name) {
      fail("the dim '{}' has two ranges, {}..{} and {}..{}", name, symbols[i - 1].range.min,
           symbols[i - 1].range.max, range.min, range.max);
    }
  }
  for (const Symbol& symbol : symbols) {
    if (!bound.contains(symbol)) {
      fail("the dim '{}' is not the size of an axis of any input, so nothing gives it a value",
           symbol.name);
    }
  }
}

void verify_scopes(const Graph& graph) {
  const std::vector<NodeId> ends = scope_ends(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) {
      if (ends[operand] < id) fail("%{} uses %{} outside its scope", id, operand);
    }
  }
  std::set<Symbol> used;
  std::set<Symbol> set;
  // The last node that may use each loop's index.
  std::map<Symbol, NodeId> index_ends;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const Symbol& symbol : symbols_set_by(graph[id])) {
      if (set.insert(symbol).second && used.contains(symbol))
        fail("%{} sets the dim '{}' after its first use", id, symbol.name);
    }
    if (graph[id].op == Op::Loop) index_ends[*graph[id].dims("index")[0].as_symbol()] = ends[id];
    for (const Symbol& symbol : graph[id].symbols()) {
      used.insert(symbol);
      if (index_ends.contains(symbol) && index_ends[symbol] < id)
        fail("%{} uses the index '{}' after its loop", id, symbol.name);
    }
  }
  for (const auto& [name, id] : graph.outputs()) {
    if (ends[id] != graph.size()) fail("the output '{}' is inside a loop or a branch", name);
    if (!has_value(graph[id])) fail("the output '{}' has no value", name);
  }
}

void verify_nodes(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    try {
      verify_node(graph, node);
    } catch (const Error& error) {
      const std::string origin = node.origin.empty() ? "" : " from '" + node.origin + "'";
      fail("%{} = {}{}: {}", id, name_of(node.op), origin, error.what());
    }
  }
}

}  // namespace

void verify(const Graph& graph, const Node& node) { verify_node(graph, node); }

void verify(const Graph& graph) {
  verify_nodes(graph);
  verify_names(graph.inputs(), "inputs");
  verify_names(graph.outputs(), "outputs");
  verify_symbols(graph);
  verify_scopes(graph);
}

}  // namespace tenon
