#include "tenon/driver/verify.h"

#include <algorithm>

#include "tenon/driver/compilation.h"
#include "tenon/driver/run_model.h"
#include "tenon/driver/scratch_artifact.h"
#include "tenon/ir/control.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/short_floats.h"

namespace tenon::driver {
namespace {

bool differs(const Comparison& comparison) { return comparison.mismatches > 0; }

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
  const std::vector<bool> is_output = output_flags(graph);
  std::vector<NodeId> result;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto is_foreign = [&](NodeId user) {
      return graph[user].origin != graph[id].origin || graph[id].origin.empty();
    };
    if ((is_computed(graph[id]) || graph[id].op == Op::Result) && ends[id] == graph.size() &&
        (is_output[id] || std::ranges::any_of(users[id], is_foreign))) {
      result.push_back(id);
    }
  }
  return result;
}

class Verifier {
 public:
  Verifier(const abi::Context& context, const Tolerance& tolerance, const CompileOptions& options,
           const std::string& load_options)
      : context_(context), tolerance_(tolerance), options_(options), load_options_(load_options) {}

  Verification verify(const wire::ImportRequest& request) {
    Compilation compilation(context_, options_);
    variants_ = compilation.resolve_variants();
    model_ = compilation.import(request);
    model_.graph = without_dead_nodes(model_.graph);
    take_inputs(request.samples);
    compilation.add_variants(model_, variants_);

    Verification result{std::move(compilation).write(artifact_.path())};
    const abi::Model loaded(context_, artifact_.path(), load_options_);
    result.variant = loaded_variant(loaded);
    const std::vector<Tensor> actual = run_model(loaded, inputs_);
    const std::vector<Tensor> expected = reference(model_.graph);
    for (size_t i = 0; i < expected.size(); ++i) {
      result.outputs.push_back(
          compare(model_.graph.outputs()[i].name, expected[i], actual[i], tolerance_));
    }
    if (!result.passed()) bisect(result);
    return result;
  }

 private:
  void take_inputs(const std::map<std::string, Tensor>& samples) {
    for (const auto& [name, id] : model_.graph.inputs()) {
      if (!samples.contains(name))
        fail("the input '{0}' is missing; give it with -i {0}=FILE.npy", name);
      inputs_.emplace(name, samples.at(name));
    }
  }

  std::vector<Tensor> reference(const Graph& graph) const {
    if (options_.progress) options_.progress("running the reference evaluator");
    std::vector<Tensor> ordered;
    for (const Graph::Port& input : graph.inputs()) ordered.push_back(inputs_.at(input.name));
    return evaluate(lower_short_floats(graph), ordered);
  }

  // Halves the checkpoints until all that crosses the cut before one agrees, and it does not.
  void bisect(Verification& result) {
    const std::vector<NodeId> nodes = checkpoints(model_.graph);
    const std::vector<Tensor> values = reference(with_outputs(model_.graph, nodes));
    for (size_t i = 0; i < nodes.size(); ++i) expected_.emplace(nodes[i], values[i]);

    size_t first = 0;
    size_t last = nodes.size();
    while (first < last) {
      const size_t middle = first + ((last - first) / 2);
      if (auto difference = first_difference(crossing(nodes[middle]))) {
        result.first_difference = std::move(difference->second);
        result.operation = operator_of(difference->first);
        last = std::ranges::lower_bound(nodes, difference->first) - nodes.begin();
      } else {
        first = middle + 1;
      }
    }
  }

  // The checkpoints up to `cut` that are needed after it.
  std::vector<NodeId> crossing(NodeId cut) const {
    const std::vector<std::vector<NodeId>> users = model_.graph.users();
    const std::vector<bool> is_output = output_flags(model_.graph);
    std::vector<NodeId> nodes;
    for (const auto& [id, value] : expected_) {
      if (id <= cut && (is_output[id] || users[id].back() > cut)) nodes.push_back(id);
    }
    return nodes;
  }

  // Compiles the model up to `nodes`, with those as its outputs.
  std::optional<std::pair<NodeId, Comparison>> first_difference(
      const std::vector<NodeId>& nodes) const {
    Compilation compilation(context_, {.progress = options_.progress, .tuning = options_.tuning});
    compilation.add_variants({with_outputs(model_.graph, nodes), {}, model_.operators}, variants_);
    std::move(compilation).write(artifact_.path());
    const std::vector<Tensor> actual =
        run_model(abi::Model(context_, artifact_.path(), load_options_), inputs_);
    for (size_t i = 0; i < nodes.size(); ++i) {
      Comparison comparison =
          compare(node_name(model_.graph, nodes[i]), expected_.at(nodes[i]), actual[i], tolerance_);
      if (differs(comparison)) return std::pair(nodes[i], std::move(comparison));
    }
    return std::nullopt;
  }

  std::string operator_of(NodeId id) const {
    const auto found = model_.operators.find(model_.graph[id].origin);
    return found != model_.operators.end() ? found->second
                                           : std::string(name_of(model_.graph[id].op));
  }

  const abi::Context& context_;
  const Tolerance& tolerance_;
  const CompileOptions& options_;
  const std::string& load_options_;
  ScratchArtifact artifact_;
  std::vector<std::vector<Target>> variants_;
  wire::Imported model_;
  std::map<std::string, Tensor> inputs_;
  std::map<NodeId, Tensor> expected_;  // Of each checkpoint.
};

}  // namespace

bool Verification::passed() const { return std::ranges::none_of(outputs, differs); }

Verification verify_model(const abi::Context& context, const wire::ImportRequest& request,
                          const Tolerance& tolerance, const CompileOptions& options,
                          const std::string& load_options) {
  return Verifier(context, tolerance, options, load_options).verify(request);
}

}  // namespace tenon::driver
