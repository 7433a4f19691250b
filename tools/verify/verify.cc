#include "tenon/verify/verify.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <ranges>

#include "tenon/compile/compiler.h"
#include "tenon/ir/control.h"
#include "tenon/ir/decompose.h"
#include "tenon/sdk/wide_arithmetic.h"
#include "tenon/support/labels.h"
#include "tenon/support/memory_file.h"
#include "tenon/verify/reference.h"
#include "tenon/verify/run_model.h"

namespace tenon::driver {
namespace {

using compiler::CompileOptions;

bool differs(const Comparison& comparison) { return comparison.mismatches > 0; }

std::string with_the_evaluators_seed(const std::string& load_options) {
  nlohmann::json options = nlohmann::json::parse(load_options);
  options["seed"] = 0;
  return options.dump();
}

// The same nodes with other outputs, which are named by their numbers.
Graph with_outputs(const Graph& graph, const std::vector<NodeId>& outputs) {
  Graph result;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input) {
      result.add_input(graph.inputs()[result.inputs().size()].name, graph[id].type);
    } else {
      result.add(graph[id]);
    }
  }
  for (const NodeId id : outputs) result.add_output(fmt::format("%{}", id), id);
  return result;
}

// The results of the model's own nodes, in order: what a node of another origin reads, or an
// output. A loop or a branch counts as one node.
std::vector<NodeId> checkpoints(const Graph& graph) {
  const std::vector<NodeId> ends = scope_ends(graph);
  const std::vector<std::vector<NodeId>> users = graph.users();
  std::vector<NodeId> result;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto is_foreign = [&](NodeId user) {
      return graph[user].origin != graph[id].origin || graph[id].origin.empty();
    };
    if ((is_computed(graph[id]) || graph[id].op == Op::Result) && ends[id] == graph.size() &&
        (graph.is_output(id) || std::ranges::any_of(users[id], is_foreign))) {
      result.push_back(id);
    }
  }
  return result;
}

class Verifier : compiler::Compiler {
 public:
  Verifier(const abi::Context& context, const Tolerance& tolerance, const CompileOptions& options,
           const std::string& load_options, const std::map<std::string, Tensor>& samples)
      : Compiler(context, options),
        context_(context),
        tolerance_(tolerance),
        options_(options),
        load_options_(with_the_evaluators_seed(load_options)),
        samples_(samples),
        variants_(resolve_variants()) {}

  Verification verify(std::variant<wire::ImportRequest, wire::Imported> model) {
    const MemoryFile artifact;
    Verification result{compile({std::move(model), variants_, artifact.path()})};
    const serve::Model loaded(context_, artifact.path(), load_options_);
    const nlohmann::json program = nlohmann::json::parse(loaded.describe());
    result.variant = program.at("variant");
    tolerance_.rounds_activations =
        std::ranges::any_of(program.at("steps"), [](const nlohmann::json& step) {
          const auto label = step.at("label").get<std::string>();
          return label.ends_with(kInt8Activations) || label.ends_with(kBFloat16Activations);
        });
    const std::vector<Tensor> actual = run_model(loaded, inputs_);
    observe_roundings();
    Reference expected = reference(model_.graph);
    for (size_t i = 0; i < actual.size(); ++i) {
      result.outputs.push_back(expected.compare(i, model_.graph.outputs()[i].name, actual[i]));
    }
    result.ties = expected.ties();
    result.unreached = expected.unreached();
    if (!result.passed()) bisect(result);
    return result;
  }

 private:
  // One run with its state as inputs and outputs is what there is to compare.
  void after_import(wire::Imported& model) override {
    start_afresh(model.graph, std::exchange(model.state, {}));
    Compiler::after_import(model);
    // The reference knows more about the pieces of a composite, where targets get only those.
    model.graph = decompose_all(model.graph, [&](Value value) {
      const auto knows = [&](const Target& target) { return target.knows(value.node()); };
      return value.op() != Op::Composite || std::ranges::any_of(std::views::join(variants_), knows);
    });
    model_ = model;
    for (const auto& [name, id] : model_.graph.inputs()) {
      if (inputs_.contains(name)) continue;
      if (!samples_.contains(name))
        fail("the input '{0}' is missing; give it with -i {0}=FILE.npy", name);
      inputs_.emplace(name, samples_.at(name));
    }
  }

  // As in a new session, but for the parts of the state that are given.
  void start_afresh(Graph& graph, const wire::State& state) {
    for (const auto& [name, id] : graph.inputs()) {
      const TensorType& type = graph[id].type;
      if (samples_.contains(name) ||
          std::ranges::count(state.tensors, name, &wire::State::Tensor::input) == 0)
        continue;
      inputs_.emplace(name, Tensor::make(type.dtype, to_ints(type.shape), [&](void* memory) {
                        std::memset(memory, 0, type.bytes().constant());
                      }));
    }
    if (state.length.is_constant()) return;
    Graph fresh;
    fresh.add({.op = Op::SetDim, .attributes = {{"dims", {state.length}}, {"value", {0}}}});
    for (NodeId id = 0; id < graph.size(); ++id) {
      Node node = graph[id];
      for (NodeId& operand : node.operands) ++operand;
      const auto input = std::ranges::find(graph.inputs(), id, &Graph::Port::node);
      node.op == Op::Input ? fresh.add_input(input->name, node.type) : fresh.add(std::move(node));
    }
    for (const auto& [name, id] : graph.outputs()) fresh.add_output(name, id + 1);
    graph = std::move(fresh);
  }

  // One value that is rounded the other way changes all that follows it, so the reference has to
  // know. Targets that cannot give these values out are held to the evaluator's.
  void observe_roundings() {
    const std::vector<NodeId> nodes = rounding_nodes(model_.graph);
    try {
      if (!nodes.empty()) roundings_ = run_up_to(nodes);
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
    }
  }

  Reference reference(const Graph& graph) const {
    if (options_.progress) options_.progress("running the reference evaluator");
    std::vector<Tensor> ordered;
    for (const Graph::Port& input : graph.inputs()) ordered.push_back(inputs_.at(input.name));
    return {lower_short_floats(graph), ordered, tolerance_, roundings_};
  }

  // Halves the checkpoints until all that crosses the cut before one agrees, and it does not.
  void bisect(Verification& result) {
    const std::vector<NodeId> nodes = checkpoints(model_.graph);
    Reference expected = reference(with_outputs(model_.graph, nodes));
    const auto position_of = [&](NodeId id) -> size_t {
      return std::ranges::lower_bound(nodes, id) - nodes.begin();
    };
    size_t first = 0;
    size_t last = nodes.size();
    while (first < last) {
      const size_t middle = first + ((last - first) / 2);
      const std::vector<NodeId> cut = crossing(std::span(nodes).first(middle + 1));
      const std::vector<Tensor> actual = run_up_to(cut);
      bool agrees = true;
      for (size_t i = 0; agrees && i < cut.size(); ++i) {
        Comparison comparison =
            expected.compare(position_of(cut[i]), node_name(model_.graph, cut[i]), actual[i]);
        agrees = !differs(comparison);
        if (agrees) continue;
        result.first_difference = std::move(comparison);
        result.operation = operator_of(cut[i]);
        last = position_of(cut[i]);
      }
      if (agrees) first = middle + 1;
    }
  }

  // Those of the checkpoints `before` a cut that are needed after it.
  std::vector<NodeId> crossing(std::span<const NodeId> before) const {
    const std::vector<std::vector<NodeId>> users = model_.graph.users();
    std::vector<NodeId> nodes;
    for (const NodeId id : before) {
      if (model_.graph.is_output(id) || users[id].back() > before.back()) nodes.push_back(id);
    }
    return nodes;
  }

  // Compiles the model with `nodes` as its outputs, and runs that.
  std::vector<Tensor> run_up_to(const std::vector<NodeId>& nodes) const {
    const MemoryFile artifact;
    Compiler(context_, {.progress = options_.progress, .tuning = options_.tuning})
        .compile({wire::Imported{with_outputs(model_.graph, nodes), {}, model_.operators},
                  variants_, artifact.path()});
    return run_model(serve::Model(context_, artifact.path(), load_options_), inputs_);
  }

  std::string operator_of(NodeId id) const {
    const auto found = model_.operators.find(model_.graph[id].origin);
    return found != model_.operators.end() ? found->second
                                           : std::string(name_of(model_.graph[id].op));
  }

  const abi::Context& context_;
  Tolerance tolerance_;
  const CompileOptions& options_;
  std::string load_options_;
  const std::map<std::string, Tensor>& samples_;
  std::vector<std::vector<Target>> variants_;
  wire::Imported model_;
  std::map<std::string, Tensor> inputs_;
  Roundings roundings_;
};

}  // namespace

bool Verification::passed() const { return std::ranges::none_of(outputs, differs); }

const Comparison* Verification::only_nans() const {
  const auto found = std::ranges::find_if(outputs, [](const Comparison& output) {
    return output.elements > 0 && output.nans == output.elements;
  });
  return found == outputs.end() ? nullptr : &*found;
}

Verification verify_model(const abi::Context& context, const wire::ImportRequest& request,
                          const Tolerance& tolerance, const CompileOptions& options,
                          const std::string& load_options) {
  return Verifier(context, tolerance, options, load_options, request.samples).verify(request);
}

Verification verify_graph(const abi::Context& context, wire::Imported model,
                          const std::map<std::string, Tensor>& inputs, const Tolerance& tolerance,
                          const CompileOptions& options) {
  return Verifier(context, tolerance, options, "{}", inputs).verify(std::move(model));
}

}  // namespace tenon::driver
