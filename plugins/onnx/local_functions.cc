#include "local_functions.h"

#include <map>
#include <set>

#include "newer_fields.pb.h"
#include "onnx.pb.h"
#include "tenon/abi/error.h"

namespace tenon::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::FunctionProto;
using ::onnx::GraphProto;
using ::onnx::NodeProto;
using NodeList = google::protobuf::RepeatedPtrField<NodeProto>;

// A few lines of functions that call one another can stand for any number of nodes.
constexpr int kDeepestNesting = 100;
constexpr size_t kMostInlinedNodes = size_t{1} << 18;
constexpr size_t kMostInlinedBytes = size_t{1} << 30;

template <typename Message>
Message parse_as(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) fail("a local function is damaged; export the model again");
  return message;
}

// What inlining has copied so far.
class CopyBudget {
 public:
  void spend(size_t nodes, size_t bytes) {
    nodes_ += nodes;
    bytes_ += bytes;
    if (nodes_ > kMostInlinedNodes || bytes_ > kMostInlinedBytes) {
      fail("the model's local functions expand to over {} nodes or {} bytes", kMostInlinedNodes,
           kMostInlinedBytes);
    }
  }

 private:
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

struct LocalFunction {
  const FunctionProto* definition = nullptr;
  std::map<std::string, AttributeProto> defaults;
  // Of the whole definition.
  size_t bytes = 0;
};

// Turns a copy of a function's body into that of one call.
class Instance {
 public:
  Instance(const LocalFunction& function, const NodeProto& call, size_t serial, CopyBudget& budget)
      : budget_(budget),
        attributes_(function.defaults),
        name_(call.name().empty() ? call.op_type() : call.name()),
        suffix_(fmt::format(" (call {})", serial)) {
    const auto& formals = function.definition->input();
    for (int i = 0; i < formals.size(); ++i) {
      arguments_[formals[i]] = i < call.input_size() ? call.input(i) : "";
    }
    for (const AttributeProto& attribute : call.attribute())
      attributes_[attribute.name()] = attribute;
  }

  void rename(std::string& tensor) const {
    if (const auto found = arguments_.find(tensor); found != arguments_.end()) {
      tensor = found->second;
    } else if (!tensor.empty()) {
      tensor += suffix_;
    }
    budget_.spend(0, tensor.size());
  }

  void adapt(NodeProto& node) const {
    node.set_name(name_ + '/' + (node.name().empty() ? node.op_type() : node.name()));
    budget_.spend(1, node.name().size());
    for (std::string& tensor : *node.mutable_input()) rename(tensor);
    for (std::string& tensor : *node.mutable_output()) rename(tensor);
    google::protobuf::RepeatedPtrField<AttributeProto> formals;
    formals.Swap(node.mutable_attribute());
    for (AttributeProto& formal : formals) {
      if (formal.ref_attr_name().empty()) {
        if (formal.has_g()) adapt(*formal.mutable_g());
        *node.add_attribute() = std::move(formal);
      } else if (attributes_.contains(formal.ref_attr_name())) {
        const AttributeProto& given = attributes_.at(formal.ref_attr_name());
        budget_.spend(0, given.ByteSizeLong());
        (*node.add_attribute() = given).set_name(formal.name());
      }
    }
  }

 private:
  void adapt(GraphProto& graph) const {
    for (auto& input : *graph.mutable_input()) rename(*input.mutable_name());
    for (auto& output : *graph.mutable_output()) rename(*output.mutable_name());
    for (auto& weight : *graph.mutable_initializer()) rename(*weight.mutable_name());
    for (auto& weight : *graph.mutable_sparse_initializer()) {
      rename(*weight.mutable_values()->mutable_name());
    }
    for (NodeProto& node : *graph.mutable_node()) adapt(node);
  }

  CopyBudget& budget_;
  std::map<std::string, AttributeProto> attributes_;
  std::map<std::string, std::string> arguments_;
  std::string name_;
  std::string suffix_;
};

class Inliner {
 public:
  explicit Inliner(const ::onnx::ModelProto& model) {
    for (const FunctionProto& definition : model.functions()) {
      const auto newer = parse_as<newer::FunctionProto>(definition.SerializeAsString());
      LocalFunction function{&definition, {}, definition.ByteSizeLong()};
      for (const std::string& bytes : newer.attribute_proto()) {
        const auto attribute = parse_as<AttributeProto>(bytes);
        function.defaults[attribute.name()] = attribute;
      }
      functions_[{definition.domain(), definition.name()}][newer.overload()] = std::move(function);
    }
  }

  void expand(GraphProto& graph, int depth) {
    if (depth > kDeepestNesting) {
      fail("the model's subgraphs and calls lie over {} deep", kDeepestNesting);
    }
    NodeList nodes;
    nodes.Swap(graph.mutable_node());
    for (NodeProto& node : nodes) append(std::move(node), *graph.mutable_node(), depth);
  }

 private:
  const LocalFunction* callee_of(const NodeProto& node) const {
    const auto overloads = functions_.find({node.domain(), node.op_type()});
    if (overloads == functions_.end()) return nullptr;
    const auto found =
        overloads->second.find(parse_as<newer::NodeProto>(node.SerializeAsString()).overload());
    return found == overloads->second.end() ? nullptr : &found->second;
  }

  void append(NodeProto node, NodeList& nodes, int depth) {
    if (const LocalFunction* function = callee_of(node)) {
      append_body(*function, node, nodes, depth + 1);
      return;
    }
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) expand(*attribute.mutable_g(), depth + 1);
    }
    *nodes.Add() = std::move(node);
  }

  void append_body(const LocalFunction& function, const NodeProto& call, NodeList& nodes,
                   int depth) {
    const FunctionProto& definition = *function.definition;
    if (depth > kDeepestNesting) {
      fail("the local function '{}' calls itself, or lies over {} calls deep", definition.name(),
           kDeepestNesting);
    }
    if (call.input_size() > definition.input_size() ||
        call.output_size() > definition.output_size()) {
      fail("node '{}' has more inputs or outputs than the local function '{}'", call.name(),
           definition.name());
    }
    budget_.spend(0, function.bytes);
    const Instance instance(function, call, ++calls_, budget_);
    for (NodeProto node : definition.node()) {
      instance.adapt(node);
      append(std::move(node), nodes, depth);
    }
    for (int i = 0; i < call.output_size(); ++i) {
      if (call.output(i).empty()) continue;
      NodeProto result;
      result.set_op_type("Identity");
      result.add_input(definition.output(i));
      instance.adapt(result);
      result.add_output(call.output(i));
      append(std::move(result), nodes, depth);
    }
  }

  // By domain and name, and then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, LocalFunction>> functions_;
  size_t calls_ = 0;
  CopyBudget budget_;
};

}  // namespace

void inline_local_functions(::onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Inliner(model).expand(*model.mutable_graph(), 0);
  // A model whose nodes are all calls need not import the domains that the functions use.
  std::set<std::string> domains;
  for (const auto& opset : model.opset_import()) domains.insert(opset.domain());
  for (const FunctionProto& function : model.functions()) {
    for (const auto& opset : function.opset_import()) {
      if (domains.insert(opset.domain()).second) *model.add_opset_import() = opset;
    }
  }
}

}  // namespace tenon::onnx
