// Named composites: operations that the IR does not list, and that carry their own definitions.
#pragma once

#include <variant>

#include "tenon/ir/graph.h"

namespace tenon {

// One use of such an operation. Each result is a Composite node. The nodes share this and their
// operands, and a result that nothing needs has no node.
struct Composite {
  // A number is a scalar Tensor, of I64 or F64, and a list of numbers a vector.
  using Attribute = std::variant<Tensor, std::string, std::vector<std::string>>;

  // With its domain, such as "com.acme.ScaledTanh".
  std::string name;
  std::map<std::string, Attribute, std::less<>> attributes;
  // The meaning. It has an input for each operand, an output for each result, and no control flow.
  Graph body;

  // An encoding's body decodes packed weights. The passes leave it whole, so they stay packed.
  bool is_encoding() const { return name.starts_with("tenon.decode."); }

  // A missing attribute, or one of another kind, is an error.
  int64_t integer(std::string_view attribute) const;
  double real(std::string_view attribute) const;
  const Tensor& tensor(std::string_view attribute) const;
  const std::string& text(std::string_view attribute) const;
  const std::vector<std::string>& texts(std::string_view attribute) const;
};

// Adds a node for each result.
std::vector<Value> add_composite(Graph& graph, Composite composite,
                                 const std::vector<Value>& operands);

// The node's composite, if it has one of this name; else null.
const Composite* as_composite(const Node& node, std::string_view name);
// What the nodes of one composite's results have in common, and no other nodes have.
using CompositeUse = std::pair<const Composite*, std::vector<NodeId>>;
inline CompositeUse use_of(const Node& node) { return {node.composite.get(), node.operands}; }

// The oldest version of the IR that has the node, with any body.
int version_of(const Node& node);
// The same, with the types of its operands.
int version_of(const Graph& graph, const Node& node);
int version_of(const Graph& graph);

// The type rule of a Composite node.
TensorType infer_composite_type(const Graph& graph, const Node& node);

}  // namespace tenon
