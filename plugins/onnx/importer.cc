#include "importer.h"

#include <algorithm>

#include "growth.h"
#include "operators/operators.h"
#include "short_floats.h"
#include "structured.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/loops.h"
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
    const std::string source = RunTimeDims::source_of(entry.first);
    const auto is_it = [&](const DimDef& dim) {
      return dim.name == entry.first || dim.name == source;
    };
    const auto has_it = [&](const PortDef& input) {
      return input.shape && std::ranges::any_of(*input.shape, is_it);
    };
    if (std::ranges::any_of(graph.inputs, has_it) || !has_node_or_tensor(graph, source))
      return false;
    ranges[source] = entry.second;
    return true;
  });
  return ranges;
}

// Those that are read so far, which every attempt shares.
using Weights = std::map<const LazyTensor*, Tensor>;

// The values that a graph's nodes can name.
struct Scope {
  const GraphDef& graph;
  Scope* outer = nullptr;
  std::map<std::string, Datum> values;
};

class Importer {
 public:
  Importer(const Model& model, const wire::ImportRequest& request,
           const std::map<std::string, Interval>& run_time_ranges, const PluginOperators& foreign,
           const SizeLessons& lessons, Weights& weights)
      : model_(model),
        request_(request),
        foreign_(foreign),
        weights_(weights),
        known_(graph_, request.samples, run_time_ranges),
        sizes_(graph_, known_.run_time_dims(), lessons) {}

  wire::Imported run(const std::vector<Input>& inputs) {
    Scope scope{model_.graph};
    for (const auto& [name, type] : inputs) {
      const auto bound = request_.bound.find(name);
      define(scope, name,
             bound == request_.bound.end() ? graph_.add_input(name, type)
                                           : add_constant(name, bound->second));
    }
    known_.run_time_dims().reserve(graph_.symbols());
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
  const Sizes& sizes() const { return sizes_; }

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
      const LazyTensor* weight = &found->second;
      if (!weights_.contains(weight))
        weights_[weight] = within(fmt::format("the weight '{}'", name), *weight);
      return scope.values[name] = add_constant(name, weights_[weight]);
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
    operators_.emplace(node.name, node.type);
    const Sizes::Spellings spellings(sizes_);
    while (true) {
      try {
        return attempt_node(scope, node);
      } catch (const SizeConflict& conflict) {
        if (!sizes_.equate(conflict)) throw;
      }
    }
  }

  void attempt_node(Scope& scope, const NodeDef& node) {
    const bool is_structured = find_structured_operator(node.type) != nullptr;
    Data inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? Datum() : find(scope, name));
    graph_.set_origin(node.name);
    std::vector<std::optional<Value>> tensors(inputs.size());
    Sizes::Site site{&node, node.type};
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::vector<Value> held = tensors_of({inputs[i]});
      for (Value& tensor : held) tensor = sizes_.conform(tensor);
      inputs[i] = with_tensors({inputs[i]}, held)[0];
      if (node.inputs[i].empty() || (is_structured && !std::holds_alternative<Value>(inputs[i])))
        continue;
      tensors[i] =
          within(fmt::format("'{}'", node.inputs[i]), [&] { return as_tensor(inputs[i]); });
      site.shapes.push_back(tensors[i]->shape());
    }
    sizes_.enter(site);
    Call call(node, model_.opset, std::move(tensors), graph_, known_, sizes_);
    const auto subgraph = [&](const GraphDef& graph, const Data& arguments) {
      Data outputs = import_subgraph(scope, graph, arguments);
      graph_.set_origin(node.name);
      sizes_.enter(site);
      return outputs;
    };
    Data results = is_structured
                       ? find_structured_operator(node.type)({call, std::move(inputs), subgraph})
                       : import_operator(node, call);
    call.refuse_unread();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants_output(i)) continue;
      if (i >= results.size()) fail("output {} ('{}') is not supported", i, node.outputs[i]);
      if (Value* tensor = std::get_if<Value>(&results[i])) {
        sizes_.require_sizes(tensor->shape());
        *tensor = known_.simplify(*tensor);
      }
      limits_.count_result(results[i]);
      define(scope, node.outputs[i], std::move(results[i]));
    }
  }

  Data import_operator(const NodeDef& node, Call& call) {
    const ImportFunction own = find_operator(node.type);
    const Results results = own != nullptr ? import_rounding_once(node.type, own, call, seams_)
                                           : Results(foreign_.at(node.type)(node, call));
    return {results.values.begin(), results.values.end()};
  }

  const Model& model_;
  const wire::ImportRequest& request_;
  const PluginOperators& foreign_;
  Weights& weights_;
  Graph graph_;
  GrowthLimits limits_{graph_};
  KnownValues known_;
  Sizes sizes_;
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

// The inputs whose values decide a shape or an axis, so that their samples must become constants.
std::set<std::string> inputs_to_bind(KnownValues& known, bool has_failed) {
  return known.sampled_inputs().empty() && has_failed ? known.wished_inputs()
                                                      : known.sampled_inputs();
}

}  // namespace

wire::Imported import_model(const Model& model, const wire::ImportRequest& request,
                            const PluginOperators& foreign) {
  check_operators(model.graph, foreign);
  check_opset(model);
  wire::ImportRequest narrowed = request;
  const std::map<std::string, Interval> ranges =
      extract_run_time_ranges(model.graph, narrowed.dims);
  const auto start = [&] {
    return SizeLessons{resolve_inputs(inputs_to_give(model.graph, narrowed), narrowed)};
  };
  // The loop ends, since each further attempt binds an input, or has fewer dims or stretches.
  SizeLessons lessons = start();
  Weights weights;
  while (true) {
    Importer importer(model, narrowed, ranges, foreign, lessons, weights);
    wire::Imported imported;
    std::exception_ptr failure;
    try {
      imported = importer.run(lessons.inputs);
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
      failure = std::current_exception();
    }
    if (importer.sizes().teach(lessons)) continue;
    // A graph that holds only for some samples must not offer them as inputs.
    if (const auto names = inputs_to_bind(importer.known(), failure != nullptr); !names.empty()) {
      for (const std::string& name : names) narrowed.bound.insert(narrowed.samples.extract(name));
      lessons = start();
      continue;
    }
    if (failure) std::rethrow_exception(failure);
    importer.refuse_unused_range();
    imported.shape_reasons = std::move(lessons.reasons);
    return imported;
  }
}

}  // namespace tenon::onnx
