#include "local_functions.h"

#include <algorithm>
#include <map>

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
constexpr int kDeepestCall = 100;
constexpr size_t kMostInlinedNodes = size_t{1} << 19;
constexpr size_t kMostInlinedBytes = size_t{1} << 30;

template <typename Message>
Message parse_as(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) fail("a local function is damaged; export the model again");
  return message;
}

struct LocalFunction {
  const FunctionProto* definition = nullptr;
  std::map<std::string, AttributeProto> defaults;
};

// Turns a copy of a function's body into that of one call.
class Instance {
 public:
  Instance(const LocalFunction& function, const NodeProto& call, size_t serial)
      : attributes_(function.defaults),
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
  }

  void adapt(NodeProto& node) const {
    node.set_name(name_ + '/' + (node.name().empty() ? node.op_type() : node.name()));
    for (std::string& tensor : *node.mutable_input()) rename(tensor);
    for (std::string& tensor : *node.mutable_output()) rename(tensor);
    google::protobuf::RepeatedPtrField<AttributeProto> formals;
    formals.Swap(node.mutable_attribute());
    for (AttributeProto& formal : formals) {
      if (formal.ref_attr_name().empty()) {
        if (formal.has_g()) adapt(*formal.mutable_g());
        *node.add_attribute() = std::move(formal);
      } else if (attributes_.contains(formal.ref_attr_name())) {
        (*node.add_attribute() = attributes_.at(formal.ref_attr_name())).set_name(formal.name());
      }
    }
  }

 private:
  void adapt(GraphProto& graph) const {
    for (auto& input : *graph.mutable_input()) rename(*input.mutable_name());
    for (auto& output : *graph.mutable_output()) rename(*output.mutable_name());
    for (auto& weight : *graph.mutable_initializer()) rename(*weight.mutable_name());
    for (NodeProto& node : *graph.mutable_node()) adapt(node);
  }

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
      LocalFunction function{&definition};
      for (const std::string& bytes : newer.attribute_proto()) {
        const auto attribute = parse_as<AttributeProto>(bytes);
        function.defaults[attribute.name()] = attribute;
      }
      functions_[{definition.domain(), definition.name()}][newer.overload()] = std::move(function);
    }
  }

  void expand(GraphProto& graph, int depth) {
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
    if (depth > kDeepestCall) {
      fail("the local function '{}' calls itself, or lies over {} calls deep", definition.name(),
           kDeepestCall);
    }
    if (call.input_size() > definition.input_size() ||
        call.output_size() > definition.output_size()) {
      fail("node '{}' has more inputs or outputs than the local function '{}'", call.name(),
           definition.name());
    }
    const Instance instance(function, call, ++calls_);
    const auto add = [&](NodeProto node) {
      ++nodes_;
      bytes_ += node.ByteSizeLong();
      if (nodes_ > kMostInlinedNodes || bytes_ > kMostInlinedBytes) {
        fail("the model's local functions expand to over {} nodes or {} bytes", kMostInlinedNodes,
             kMostInlinedBytes);
      }
      append(std::move(node), nodes, depth);
    };
    for (NodeProto node : definition.node()) {
      instance.adapt(node);
      add(std::move(node));
    }
    for (int i = 0; i < call.output_size(); ++i) {
      if (call.output(i).empty()) continue;
      NodeProto result;
      result.set_op_type("Identity");
      result.add_input(definition.output(i));
      instance.adapt(result);
      result.add_output(call.output(i));
      add(std::move(result));
    }
  }

  // By domain and name, and then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, LocalFunction>> functions_;
  size_t calls_ = 0;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

void inline_local_functions(::onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Inliner(model).expand(*model.mutable_graph(), 0);
  // A model whose nodes are all calls need not import the domains that the functions use.
  for (const FunctionProto& function : model.functions()) {
    for (const auto& opset : function.opset_import()) {
      if (std::ranges::none_of(model.opset_import(),
                               [&](const auto& own) { return own.domain() == opset.domain(); })) {
        *model.add_opset_import() = opset;
      }
    }
  }
}

}  // namespace tenon::onnx
