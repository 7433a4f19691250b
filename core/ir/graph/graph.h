// The graph IR: typed SSA over whole tensors.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/ir/op.h"
#include "tenon/ir/tensor.h"

namespace tenon {

// A node's position in its graph. Operands come before their users.
using NodeId = uint32_t;

// A pass holds what it has replaced until it ends, and those nodes count too.
inline constexpr NodeId kMaxNodes = NodeId{1} << 22;

// Every attribute is a list of dims; a single number is a list of one.
using Attributes = std::map<std::string, Shape, std::less<>>;

struct Composite;
struct CustomKernel;

// An operation and the one tensor that it yields.
struct Node {
  Op op = Op::Input;
  std::vector<NodeId> operands;
  Attributes attributes;
  TensorType type;
  Tensor tensor;  // Of a Constant.
  // The model's name for the node that this one came from, for messages and pins.
  std::string origin;
  std::shared_ptr<const CustomKernel> kernel;  // Of a Kernel.
  std::shared_ptr<const Composite> composite;  // Of a Composite.
  std::string message;                         // Of a Require.

  // A missing attribute, or one of the wrong form, is an error.
  const Shape& dims(std::string_view name) const;
  Ints ints(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  // Those of its type and its attributes.
  std::set<Symbol> symbols() const;
};

class Graph;

// A node of a graph that is being built. It is valid until the graph moves.
class Value {
 public:
  Value() = default;
  Value(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  Op op() const { return node().op; }
  Value operand(size_t index) const { return {*graph_, node().operands[index]}; }
  const TensorType& type() const { return node().type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return std::ssize(shape()); }

  bool operator==(const Value&) const = default;

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = 0;
};

// Nodes are only appended, and each is checked as it is: a graph is well typed at all times, and
// references to its nodes stay valid. A pass builds a new graph (rewrite.h).
class Graph {
 public:
  struct Port {
    std::string name;
    NodeId node = 0;
  };

  Value add_input(std::string name, TensorType type);
  Value add_constant(Tensor tensor);
  // Applies the operation's type rule, which reads from `node.type` only what is declared. A node
  // without an origin gets the current one.
  Value add(Node node);
  void add_output(std::string name, NodeId node);

  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }
  // For whoever builds a loop or a branch: the opening markers around the next node.
  std::vector<NodeId>& open_scopes() { return open_scopes_; }

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  // Those of every type and attribute, sorted.
  std::vector<Symbol> symbols() const;
  // For each node, the nodes that take it as an operand: in order, once for each time they do.
  std::vector<std::vector<NodeId>> users() const;
  // For each node, whether an output depends on it, or on a dim that it sets. A Require is live
  // if its scope is.
  std::vector<bool> live() const;
  bool is_output(NodeId id) const { return output_nodes_.contains(id); }

 private:
  Value append(Node node);

  std::deque<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::set<NodeId> output_nodes_;
  std::string origin_;
  std::vector<NodeId> open_scopes_;
};

inline const Node& Value::node() const { return (*graph_)[id_]; }

}  // namespace tenon
