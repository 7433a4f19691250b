#include "importer.h"

#include <algorithm>

#include "growth.h"
#include "operators/operators.h"
#include "short_floats.h"
#include "structured.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/input_relations.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/short_float_formulas.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;
constexpr size_t kNodesNamedPerOperator = 3;

void check_opset(const Model& model) {
  if (model.opset >= kOldestOpset && model.opset <= kNewestOpset) return;
  fail(
      "the model uses opset {}, and Tenon reads {} to {}; export it with one of those, or convert "
      "it with onnx.version_converter",
      model.opset, kOldestOpset, kNewestOpset);
}

// A subgraph is checked when it is imported, which a branch may never be.
void check_operators(const GraphDef& graph, const PluginOperators& foreign) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const NodeDef& node : graph.nodes) {
    if (find_structured_operator(node.type) || find_operator(node.type)) continue;
    if (foreign.contains(node.type)) continue;
    unsupported[node.type].push_back(node.name);
  }
  if (unsupported.empty()) return;
  std::string lines;
  for (auto& [type, names] : unsupported) {
    const size_t count = names.size();
    names.resize(std::min(count, kNodesNamedPerOperator));
    lines += fmt::format("\n  {}: {} {}", type, count == 1 ? "node" : "nodes", list_names(names));
    if (count > names.size()) lines += fmt::format(" and {} more", count - names.size());
  }
  fail(
      "the model uses unsupported operators:{}\nexport it without them, or cut it before them "
      "with onnx.utils.extract_model",
      lines);
}

// Shapes that clash with open dims may well agree at some of their sizes, so the message says that.
Error with_advice(const Error& error, const RunTimeDims& dims) {
  const std::string_view message = error.what();
  if (message.find("--dim") != std::string_view::npos) return error;
  for (const auto& [name, symbol] : dims.symbols()) {
    if (message.find(to_string(symbol)) == std::string_view::npos) continue;
    return {
        error.status(),
        fmt::format("{}; if the model takes only some sizes of '{}', narrow its range with --dim",
                    message, name)};
  }
  return error;
}

bool has_node_or_tensor(const GraphDef& graph, const std::string& name) {
  const auto names_it = [&](const NodeDef& node) {
    for (const auto& [key, attribute] : node.attributes) {
      const auto* subgraph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute);
      if (subgraph != nullptr && has_node_or_tensor(**subgraph, name)) return true;
    }
    return node.name == name || std::ranges::count(node.inputs, name) != 0;
  };
  return std::ranges::count(graph.inputs, name, &PortDef::name) != 0 ||
         std::ranges::any_of(graph.nodes, names_it);
}

// Takes out the ranges that are not for the inputs' dims, but for those that a run sets.
std::map<std::string, Interval> extract_run_time_ranges(const GraphDef& graph,
                                                        std::map<std::string, Interval>& dims) {
  std::map<std::string, Interval> ranges;
  std::erase_if(dims, [&](const auto& entry) {
    const auto has_it = [&](const PortDef& input) {
      return input.shape && std::ranges::count(*input.shape, entry.first, &DimDef::name) != 0;
    };
    const std::string source = RunTimeDims::source_of(entry.first);
    if (std::ranges::any_of(graph.inputs, has_it) || !has_node_or_tensor(graph, source))
      return false;
    ranges[source] = entry.second;
    return true;
  });
  return ranges;
}

// The values that a graph's nodes can name.
struct Scope {
  const GraphDef& graph;
  Scope* outer = nullptr;
  std::map<std::string, Datum> values;
};

class Importer {
 public:
  Importer(const Model& model, const wire::ImportRequest& request,
           const std::map<std::string, Interval>& run_time_ranges, const PluginOperators& foreign)
      : model_(model),
        request_(request),
        foreign_(foreign),
        known_(graph_, request.samples, run_time_ranges) {}

  wire::Imported run(const std::vector<Input>& inputs) {
    Scope scope{model_.graph};
    for (const auto& [name, type] : inputs) {
      const auto bound = request_.bound.find(name);
      define(scope, name,
             bound == request_.bound.end() ? graph_.add_input(name, type)
                                           : add_constant(name, bound->second));
    }
    input_symbols_ = graph_.symbols();
    known_.run_time_dims().reserve(input_symbols_);
    const Data outputs = import_graph(scope);
    if (outputs.empty()) fail("the model has no outputs");
    std::set<std::string> names;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = model_.graph.outputs[i].name;
      const Value output =
          within(fmt::format("the output '{}'", name), [&] { return as_tensor(outputs[i]); });
      if (names.insert(name).second) graph_.add_output(name, output.id());
    }
    std::vector<std::string> files = model_.data_files();
    files.insert(files.begin(), request_.path);
    return {widen_formulas(graph_, seams_), files, operators_};
  }

  // Binding an input may settle the size that a range was given for, which is no mistake.
  void refuse_unused_range() {
    const auto unused = known_.run_time_dims().unused_range();
    if (!unused || !request_.bound.empty()) return;
    fail("--dim names '{}', but no size that a run decides comes from it; leave it out", *unused);
  }

  KnownValues& known() { return known_; }
  // Those that nodes have met, in order.
  const std::vector<SizeConflict>& conflicts() const { return conflicts_; }

 private:
  Value add_constant(const std::string& name, Tensor tensor) {
    graph_.set_origin(name);
    return graph_.add_constant(std::move(tensor));
  }

  static void define(Scope& scope, const std::string& name, Datum value) {
    if (!scope.values.emplace(name, std::move(value)).second)
      fail("the tensor '{}' is defined twice", name);
  }

  Datum find(Scope& scope, const std::string& name) {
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

  Data import_graph(Scope& scope) {
    for (const NodeDef& node : scope.graph.nodes) {
      within(fmt::format("node '{}' ({})", node.name, node.type),
             [&] { import_node(scope, node); });
    }
    Data outputs;
    for (const PortDef& output : scope.graph.outputs) outputs.push_back(find(scope, output.name));
    return outputs;
  }

  Data import_subgraph(Scope& outer, const GraphDef& graph, const Data& inputs) {
    limits_.count_step();
    check_operators(graph, foreign_);
    if (inputs.size() != graph.inputs.size()) {
      fail("its subgraph must have {} inputs, not {}", inputs.size(), graph.inputs.size());
    }
    Scope scope{graph, &outer};
    for (size_t i = 0; i < inputs.size(); ++i) define(scope, graph.inputs[i].name, inputs[i]);
    const RunTimeDims::Scope dims(known_.run_time_dims());
    return import_graph(scope);
  }

  void import_node(Scope& scope, const NodeDef& node) {
    limits_.count_step();
    const StructuredFunction structured = find_structured_operator(node.type);
    Data inputs;
    std::vector<std::optional<Value>> tensors;
    for (const std::string& name : node.inputs) {
      const Datum& input = inputs.emplace_back(name.empty() ? Datum() : find(scope, name));
      tensors.emplace_back();
      if (name.empty() || (structured != nullptr && !std::holds_alternative<Value>(input)))
        continue;
      tensors.back() = within(fmt::format("'{}'", name), [&] { return as_tensor(input); });
    }
    graph_.set_origin(node.name);
    operators_.emplace(node.name, node.type);
    Call call(node, model_.opset, std::move(tensors), graph_, known_);
    Data results = import_operator(scope, node, call, std::move(inputs));
    call.refuse_unread();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants_output(i)) continue;
      if (i >= results.size()) fail("output {} ('{}') is not supported", i, node.outputs[i]);
      if (Value* tensor = std::get_if<Value>(&results[i])) {
        check_sizes(tensor->shape());
        *tensor = known_.simplify(*tensor);
      }
      limits_.count_result(results[i]);
      define(scope, node.outputs[i], std::move(results[i]));
    }
  }

  Data import_operator(Scope& scope, const NodeDef& node, Call& call, Data inputs) {
    const auto subgraph = [&](const GraphDef& graph, const Data& arguments) {
      Data outputs = import_subgraph(scope, graph, arguments);
      graph_.set_origin(node.name);
      return outputs;
    };
    try {
      if (const StructuredFunction structured = find_structured_operator(node.type)) {
        return structured({call, std::move(inputs), subgraph});
      }
      const ImportFunction own = find_operator(node.type);
      const Results results = own != nullptr ? import_rounding_once(node.type, own, call, seams_)
                                             : Results(foreign_.at(node.type)(node, call));
      return {results.values.begin(), results.values.end()};
    } catch (const SizeConflict& conflict) {
      conflicts_.push_back(conflict);
      throw with_advice(conflict, known_.run_time_dims());
    } catch (const Error& error) {
      throw with_advice(error, known_.run_time_dims());
    }
  }

  // A size that a run decides is checked by the run.
  void check_sizes(const Shape& shape) {
    for (const Dim& size : shape) {
      if (!checked_sizes_.insert(size).second) continue;
      if (!std::ranges::includes(input_symbols_, size.symbols())) continue;
      const auto negative = find_negative_case(size);
      if (!negative) continue;
      std::vector<std::string> values;
      for (const auto& [name, value] : *negative)
        values.push_back(fmt::format("{}={}", name, value));
      fail("its result {} has a negative size at {}; leave that out of the range given to --dim",
           to_string(shape), join(values));
    }
  }

  const Model& model_;
  const wire::ImportRequest& request_;
  const PluginOperators& foreign_;
  Graph graph_;
  GrowthLimits limits_{graph_};
  KnownValues known_;
  std::vector<Symbol> input_symbols_;
  std::vector<SizeConflict> conflicts_;
  std::set<Dim, DimOrder> checked_sizes_;
  std::map<std::string, std::string> operators_;
  std::set<NodeId> seams_;
};

// An input that has an initializer is a weight, unless the request names it.
std::vector<PortDef> inputs_to_give(const GraphDef& graph, const wire::ImportRequest& request) {
  std::vector<PortDef> inputs = graph.inputs;
  std::erase_if(inputs, [&](const PortDef& input) {
    return graph.initializers.contains(input.name) && !request.shapes.contains(input.name) &&
           !request.bound.contains(input.name) && !request.samples.contains(input.name);
  });
  return inputs;
}

// The model's shapes agree only if sizes of its inputs are related, as they are in `inputs`.
struct RelatedInputs {
  std::vector<Input> inputs;
};
// The values of these inputs decide a shape or an axis, so their samples must become constants.
struct InputsToBind {
  std::set<std::string> names;
};
// An attempt at importing gives the graph, or what the next attempt must do differently.
using Attempt = std::variant<wire::Imported, RelatedInputs, InputsToBind>;

// Nothing, if no other attempt can avoid the importer's failure.
std::optional<Attempt> learn_from_failure(Importer& importer, std::vector<Input> inputs) {
  for (const SizeConflict& conflict : importer.conflicts()) {
    if (relate_inputs(inputs, conflict)) return RelatedInputs{std::move(inputs)};
  }
  std::set<std::string> names = importer.known().sampled_inputs();
  if (names.empty()) names = importer.known().wished_inputs();
  if (names.empty()) return std::nullopt;
  return InputsToBind{std::move(names)};
}

Attempt attempt_import(Importer& importer, const std::vector<Input>& inputs) {
  try {
    wire::Imported imported = importer.run(inputs);
    const std::set<std::string>& sampled = importer.known().sampled_inputs();
    // A graph that holds only for these samples must not offer them as inputs.
    if (!sampled.empty()) return InputsToBind{sampled};
    importer.refuse_unused_range();
    return imported;
  } catch (const Error& error) {
    if (error.status() != TENON_FAILED) throw;
    if (std::optional<Attempt> learned = learn_from_failure(importer, inputs)) {
      return std::move(*learned);
    }
    throw;
  }
}

}  // namespace

wire::Imported import_model(const Model& model, const wire::ImportRequest& request,
                            const PluginOperators& foreign) {
  check_operators(model.graph, foreign);
  check_opset(model);
  wire::ImportRequest narrowed = request;
  const std::map<std::string, Interval> ranges =
      extract_run_time_ranges(model.graph, narrowed.dims);
  const auto open_inputs = [&] {
    return resolve_inputs(inputs_to_give(model.graph, narrowed), narrowed);
  };
  // The loop ends, since each failed attempt binds an input or narrows the inputs' shapes.
  std::vector<Input> inputs = open_inputs();
  while (true) {
    Importer importer(model, narrowed, ranges, foreign);
    Attempt attempt = attempt_import(importer, inputs);
    if (auto* imported = std::get_if<wire::Imported>(&attempt)) return std::move(*imported);
    if (auto* related = std::get_if<RelatedInputs>(&attempt)) {
      inputs = std::move(related->inputs);
    } else {
      for (const std::string& name : std::get<InputsToBind>(attempt).names) {
        narrowed.bound.insert(narrowed.samples.extract(name));
      }
      inputs = open_inputs();
    }
  }
}

}  // namespace tenon::onnx
