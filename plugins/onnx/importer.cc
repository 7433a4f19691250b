#include "importer.h"

#include <algorithm>

#include "contents.h"
#include "decoder.h"
#include "growth.h"
#include "operators/operators.h"
#include "short_floats.h"
#include "structured.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/loops.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/short_float_formulas.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;
constexpr size_t kNodesNamedPerOperator = 3;

void check_opset(const Model& model) {
  if (model.opset >= 0 && model.opset <= kNewestOpset) return;
  fail(
      "the model uses opset {}, and Tenon reads 1 to {}; export it with one of those, or convert "
      "it with onnx.version_converter",
      model.opset, kNewestOpset);
}

// A subgraph is checked when it is imported, which a branch may never be.
void check_operators(const GraphDef& graph, const PluginOperators& foreign) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const NodeDef& node : graph.nodes) {
    if (!is_supported(node.type, foreign)) unsupported[node.type].push_back(node.name);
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
    for (const GraphDef* subgraph : subgraphs_of(node)) {
      if (has_node_or_tensor(*subgraph, name)) return true;
    }
    return node.name == name || std::ranges::count(node.inputs, name) != 0;
  };
  return std::ranges::count(graph.inputs, name, &PortDef::name) != 0 ||
         std::ranges::any_of(graph.nodes, names_it);
}

// Takes out the ranges that are not for the inputs' dims, but for those that a run sets.
std::map<std::string, Interval> extract_run_time_ranges(const GraphDef& graph,
                                                        const std::vector<PortDef>& inputs,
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
    if (std::ranges::any_of(inputs, has_it) || !has_node_or_tensor(graph, source)) return false;
    ranges[source] = entry.second;
    return true;
  });
  return ranges;
}

// Those that are read so far, which every attempt shares.
using Weights = std::map<const LazyTensor*, Tensor>;

struct Named {
  Datum value;
  Contents contents;
};

// The values that a graph's nodes can name.
struct Scope {
  const GraphDef& graph;
  Scope* outer = nullptr;
  std::map<std::string, Named> values;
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

  wire::Imported run(const std::vector<Input>& inputs, PortForms forms) {
    std::map<std::string, Value> tensors;
    for (const auto& [name, type] : inputs) {
      const auto bound = request_.bound.find(name);
      graph_.set_origin(name);
      tensors[name] = bound == request_.bound.end() ? graph_.add_input(name, type)
                                                    : graph_.add_constant(bound->second);
    }
    Scope scope{model_.graph};
    for (const auto& [name, value, contents] : forms.inputs(tensors))
      define(scope, name, {value, contents});
    for (const std::string& name : request_.variables) {
      if (scope.values.contains(name) || !model_.graph.initializers.contains(name)) continue;
      const TensorType type = as_tensor(find(scope, name).value).type();
      scope.values[name].value = graph_.add_input(name, type);
    }
    known_.run_time_dims().reserve(graph_.symbols());
    import_nodes(scope);
    if (model_.graph.outputs.empty()) fail("the model has no outputs");
    std::set<std::string> names;
    for (const PortDef& port : model_.graph.outputs) {
      Named output = find(scope, port.name);
      // A sequence or a subgraph does not keep its tensors' contents.
      if (find_number_format(port.dtype) != nullptr) output.contents.dtype = port.dtype;
      if (!names.insert(port.name).second) continue;
      within(fmt::format("the output '{}'", port.name),
             [&] { forms.add_output(graph_, port.name, output.value, output.contents); });
    }
    wire::Imported imported = result();
    imported.forms = forms.to_json(model_.texts.all());
    return imported;
  }

  wire::Imported run(const DecoderFolder& folder, const wire::ImportRequest& sizes) {
    DecoderPorts ports(graph_, model_.graph, folder, sizes);
    Scope scope{model_.graph};
    for (const PortDef& input : model_.graph.inputs) {
      graph_.set_origin(input.name);
      if (!model_.graph.initializers.contains(input.name))
        define(scope, input.name, {ports.feed(input)});
    }
    known_.run_time_dims().reserve(graph_.symbols());
    import_nodes(scope);
    ports.add_outputs([&](const std::string& name) { return as_tensor(find(scope, name).value); });
    wire::Imported imported = result();
    ports.finish(imported);
    return imported;
  }

  wire::Imported result() {
    std::vector<std::string> files = model_.data_files();
    files.insert(files.begin(), request_.path);
    return {.graph = widen_formulas(graph_, seams_), .files = files, .operators = operators_};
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
  static void define(Scope& scope, const std::string& name, Named value) {
    if (!scope.values.emplace(name, std::move(value)).second)
      fail("the tensor '{}' is defined twice", name);
  }

  Named find(Scope& scope, const std::string& name) {
    if (const auto found = scope.values.find(name); found != scope.values.end())
      return found->second;
    if (const auto found = scope.graph.initializers.find(name);
        found != scope.graph.initializers.end()) {
      const LazyTensor* weight = &found->second;
      const std::string place = fmt::format("the weight '{}'", name);
      graph_.set_origin(name);
      if (weight->add_sparse)
        return scope.values[name] = {within(place, [&] { return weight->add_sparse(graph_); })};
      if (!weights_.contains(weight)) weights_[weight] = within(place, weight->read);
      return scope.values[name] = {add_stored(graph_, *weight, weights_[weight]), weight->contents};
    }
    if (scope.outer != nullptr) return find(*scope.outer, name);
    fail(
        "'{}' is not an input, a weight or the output of another node, or its nodes form a cycle; "
        "check the model with onnx.checker",
        name);
  }

  void import_nodes(Scope& scope) {
    for (const NodeDef& node : scope.graph.nodes) {
      within(fmt::format("node '{}' ({})", node.name, node.type),
             [&] { import_node(scope, node); });
    }
  }

  Data import_subgraph(Scope& outer, const GraphDef& graph, const Data& inputs) {
    limits_.count_step();
    check_operators(graph, foreign_);
    if (inputs.size() != graph.inputs.size()) {
      fail("its subgraph must have {} inputs, not {}", inputs.size(), graph.inputs.size());
    }
    Scope scope{graph, &outer};
    for (size_t i = 0; i < inputs.size(); ++i) define(scope, graph.inputs[i].name, {inputs[i]});
    const RunTimeDims::Scope dims(known_.run_time_dims());
    import_nodes(scope);
    Data outputs;
    for (const PortDef& port : graph.outputs) {
      const auto [value, contents] = find(scope, port.name);
      if (contents.dtype == kString || !contents.key_dtype.empty())
        fail("strings and maps are not supported as the output '{}' of a subgraph", port.name);
      outputs.push_back(value);
    }
    return outputs;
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
    std::vector<Contents> contents;
    for (const std::string& name : node.inputs) {
      Named input = name.empty() ? Named() : find(scope, name);
      inputs.push_back(std::move(input.value));
      contents.push_back(std::move(input.contents));
    }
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
    Call call(node, std::move(tensors), std::move(contents), context_);
    pass_on_contents(node, call);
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
      define(scope, node.outputs[i], {std::move(results[i]), call.output_contents(i)});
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
  ImportContext context_{model_, graph_, known_, sizes_};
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

// Takes out the bound values that replace weights which are no inputs.
Weights extract_replaced_weights(const GraphDef& graph, std::map<std::string, Tensor>& bound) {
  Weights weights;
  std::erase_if(bound, [&](const auto& entry) {
    const auto& [name, value] = entry;
    const auto weight = graph.initializers.find(name);
    if (weight == graph.initializers.end() ||
        std::ranges::count(graph.inputs, name, &PortDef::name) != 0)
      return false;
    if (value.shape() != weight->second.shape || !weight->second.contents.dtype.empty())
      fail("the weight '{}' has the shape {}, and cannot be replaced by {}", name,
           to_string(to_dims(weight->second.shape)), to_string(value.type()));
    weights[&weight->second] = value;
    return true;
  });
  return weights;
}

// Callers of ONNX Runtime often give a scalar as a vector of one element.
void take_as_scalars(const std::vector<PortDef>& inputs, std::map<std::string, Tensor>& values) {
  for (const PortDef& input : inputs) {
    const auto given = values.find(input.name);
    if (given != values.end() && input.shape && input.shape->empty() &&
        given->second.shape() == Ints{1})
      given->second = given->second.reshaped({});
  }
}

// The inputs whose values decide a shape or an axis, so that their samples must become constants.
std::set<std::string> inputs_to_bind(KnownValues& known, bool has_failed) {
  return known.sampled_inputs().empty() && has_failed ? known.wished_inputs()
                                                      : known.sampled_inputs();
}

}  // namespace

bool is_supported(const std::string& type, const PluginOperators& foreign) {
  return find_structured_operator(type) != nullptr || find_operator(type) != nullptr ||
         foreign.contains(type);
}

wire::Imported import_decoder(const Model& model, const DecoderFolder& folder,
                              const wire::ImportRequest& request, const PluginOperators& foreign) {
  check_operators(model.graph, foreign);
  check_opset(model);
  Weights weights;
  return Importer(model, {.path = folder.model}, {}, foreign, {}, weights).run(folder, request);
}

wire::Imported import_model(const Model& model, const wire::ImportRequest& request,
                            const PluginOperators& foreign) {
  check_operators(model.graph, foreign);
  check_opset(model);
  wire::ImportRequest narrowed = request;
  Weights weights = extract_replaced_weights(model.graph, narrowed.bound);
  const PortForms forms(inputs_to_give(model.graph, request), narrowed);
  for (auto* values : {&narrowed.bound, &narrowed.samples})
    take_as_scalars(forms.tensors(), *values);
  const std::map<std::string, Interval> ranges =
      extract_run_time_ranges(model.graph, forms.tensors(), narrowed.dims);
  const auto start = [&] { return SizeLessons{resolve_inputs(forms.tensors(), narrowed)}; };
  // The loop ends, since each further attempt binds an input, or has fewer dims or stretches.
  SizeLessons lessons = start();
  while (true) {
    Importer importer(model, narrowed, ranges, foreign, lessons, weights);
    wire::Imported imported;
    std::exception_ptr failure;
    try {
      imported = importer.run(lessons.inputs, forms);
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
