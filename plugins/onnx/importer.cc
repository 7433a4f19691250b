#include "importer.h"

#include <algorithm>

#include "inputs.h"
#include "messages.h"
#include "operators/operators.h"
#include "short_floats.h"
#include "tenon/ir/rewrite.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 26;
constexpr size_t kNodesNamedPerOperator = 3;

void check_opset(const Model& model) {
  if (model.opset >= kOldestOpset && model.opset <= kNewestOpset) return;
  fail(
      "the model uses opset {}, and Tenon reads {} to {}; export it with one of those, or convert "
      "it with onnx.version_converter",
      model.opset, kOldestOpset, kNewestOpset);
}

// Branches are checked when they are taken.
void check_operators(const Model& model, const GraphDef& graph) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const NodeDef& node : graph.nodes) {
    if (node.type != "If" && !find_operator(node.type)) unsupported[node.type].push_back(node.name);
  }
  if (unsupported.empty()) return;
  std::string lines;
  for (auto& [type, names] : unsupported) {
    const size_t count = names.size();
    names.resize(std::min(count, kNodesNamedPerOperator));
    lines += fmt::format("\n  {}: {} {}", type, count == 1 ? "node" : "nodes", list_names(names));
    if (count > names.size()) lines += fmt::format(" and {} more", count - names.size());
    if (model.functions.contains(type)) lines += " (a local function: expand it with onnx.inliner)";
  }
  fail(
      "the model uses unsupported operators:{}\nexport it without them, or cut it before them "
      "with onnx.utils.extract_model",
      lines);
}

// Shapes that clash with open dims may well agree at some of their sizes, so the message says that.
Results apply(const NodeDef& node, Call& call) {
  try {
    return import_rounding_once(node.type, find_operator(node.type), call);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (const Symbol& symbol : call.graph().symbols()) {
      if (message.find("--dim") != std::string_view::npos) break;
      if (message.find(to_string(symbol)) == std::string_view::npos) continue;
      throw Error(
          error.status(),
          fmt::format("{}; if the model takes only some sizes of '{}', narrow its range with --dim",
                      message, symbol.name));
    }
    throw;
  }
}

// The values that a graph's nodes can name.
struct Scope {
  const GraphDef& graph;
  Scope* outer = nullptr;
  std::map<std::string, Value> values;
};

class Importer {
 public:
  Importer(const Model& model, const wire::ImportRequest& request)
      : model_(model), request_(request), known_(graph_, request.samples) {}

  wire::Imported run() {
    Scope scope{model_.graph};
    for (const auto& [name, type] : resolve_inputs(model_.graph, request_)) {
      const auto bound = request_.bound.find(name);
      define(scope, name,
             bound == request_.bound.end() ? graph_.add_input(name, type)
                                           : add_constant(name, bound->second));
    }
    const std::vector<Value> outputs = import_graph(scope);
    if (outputs.empty()) fail("the model has no outputs");
    std::set<std::string> names;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = model_.graph.outputs[i].name;
      if (names.insert(name).second) graph_.add_output(name, outputs[i].id());
    }
    std::vector<std::string> files = model_.data_files();
    files.insert(files.begin(), request_.path);
    return {without_dead_nodes(graph_), files, operators_};
  }

  const std::set<std::string>& sampled_inputs() const { return known_.sampled_inputs(); }

 private:
  Value add_constant(const std::string& name, Tensor tensor) {
    graph_.set_origin(name);
    return graph_.add_constant(std::move(tensor));
  }

  static void define(Scope& scope, const std::string& name, Value value) {
    if (!scope.values.emplace(name, value).second) fail("the tensor '{}' is defined twice", name);
  }

  Value find(Scope& scope, const std::string& name) {
    if (const auto found = scope.values.find(name); found != scope.values.end())
      return found->second;
    if (const auto found = scope.graph.initializers.find(name);
        found != scope.graph.initializers.end()) {
      return scope.values[name] = within(fmt::format("the weight '{}'", name),
                                         [&] { return add_constant(name, found->second()); });
    }
    if (scope.outer != nullptr) return find(*scope.outer, name);
    fail(
        "'{}' is not an input, a weight or the output of an earlier node; check the model with "
        "onnx.checker",
        name);
  }

  std::vector<Value> import_graph(Scope& scope) {
    for (const NodeDef& node : scope.graph.nodes) {
      within(fmt::format("node '{}' ({})", node.name, node.type),
             [&] { import_node(scope, node); });
    }
    std::vector<Value> outputs;
    for (const PortDef& output : scope.graph.outputs) outputs.push_back(find(scope, output.name));
    return outputs;
  }

  void import_node(Scope& scope, const NodeDef& node) {
    std::vector<std::optional<Value>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(find(scope, name)));
    }
    graph_.set_origin(node.name);
    operators_.emplace(node.name, node.type);
    Call call(node, model_.opset, std::move(inputs), graph_, known_);
    const Results results = node.type == "If" ? take_branch(scope, call) : apply(node, call);
    call.refuse_unread();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants_output(i)) continue;
      if (i >= results.values.size()) fail("output {} ('{}') is not supported", i, node.outputs[i]);
      check_sizes(results.values[i].shape());
      define(scope, node.outputs[i], known_.simplify(results.values[i]));
    }
  }

  void check_sizes(const Shape& shape) {
    for (const Dim& size : shape) {
      if (!checked_sizes_.insert(size).second) continue;
      const auto negative = find_negative_case(size);
      if (!negative) continue;
      std::vector<std::string> values;
      for (const auto& [name, value] : *negative)
        values.push_back(fmt::format("{}={}", name, value));
      fail("its result {} has a negative size at {}; leave that out of the range given to --dim",
           to_string(shape), join(values));
    }
  }

  Results take_branch(Scope& scope, Call& call) {
    const Dim condition = call.input_dim(0);
    if (!condition.is_constant()) {
      fail(
          "the branch depends on the dim '{0}'; give that one value with --dim {0}=SIZE, or a "
          "range "
          "that takes only one branch",
          condition.symbols()[0].name);
    }
    call.ignore(condition == 0 ? "then_branch" : "else_branch");
    Scope branch{call.subgraph(condition == 0 ? "else_branch" : "then_branch"), &scope};
    check_operators(model_, branch.graph);
    return import_graph(branch);
  }

  const Model& model_;
  const wire::ImportRequest& request_;
  Graph graph_;
  KnownValues known_;
  std::set<Dim, DimOrder> checked_sizes_;
  std::map<std::string, std::string> operators_;
};

}  // namespace

wire::Imported import_model(const Model& model, const wire::ImportRequest& request) {
  check_operators(model, model.graph);
  check_opset(model);
  Importer importer(model, request);
  wire::Imported imported = importer.run();
  if (importer.sampled_inputs().empty()) return imported;

  // The graph holds only for these samples, so it must not offer them as inputs.
  wire::ImportRequest narrowed = request;
  for (const std::string& name : importer.sampled_inputs()) {
    narrowed.bound.insert(narrowed.samples.extract(name));
  }
  return Importer(model, narrowed).run();
}

}  // namespace tenon::onnx
