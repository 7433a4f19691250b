#include "tenon/passes/runner.h"
#include "tenon/passes/passes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tenon/abi/error.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/verify.h"

namespace tenon {
namespace {

constexpr int kMaxOptLevel = 3;

struct Pass {
  std::string_view name;
  int opt_level = 0;  // The least at which it runs.
  Graph (*run)(Graph) = nullptr;
};

template <auto Function>
constexpr Pass make_pass(std::string_view name, int opt_level) {
  return {name, opt_level, [](Graph graph) { return Function(std::move(graph)); }};
}

constexpr Pass kRemoveDeadCode = make_pass<without_dead_nodes>("remove-dead-code", 0);
constexpr Pass kMergeDuplicates = make_pass<merge_duplicates>("merge-duplicates", 1);
constexpr Pass kFoldConstants = make_pass<fold_constants>("fold-constants", 1);
constexpr Pass kSimplify = make_pass<simplify>("simplify", 1);
constexpr Pass kSinkTransposes = make_pass<sink_transposes>("sink-transposes", 1);
constexpr Pass kImageNorms = make_pass<spell_out_image_norms>("image-norms", 2);
constexpr Pass kRecognizeSoftmax = make_pass<recognize_softmax>("recognize-softmax", 2);
constexpr Pass kRecognizeLayerNorm = make_pass<recognize_layer_norm>("recognize-layer-norm", 2);
constexpr Pass kRecognizeGelu = make_pass<recognize_gelu>("recognize-gelu", 2);
constexpr Pass kRemoveNanChecks = make_pass<remove_nan_checks>("remove-nan-checks", 2);
constexpr Pass kRecognizeAttention = make_pass<recognize_attention>("recognize-attention", 2);
constexpr Pass kFoldScales = make_pass<fold_scales>("fold-scales", 2);

constexpr std::array kPasses{kRemoveDeadCode,     kMergeDuplicates, kFoldConstants,
                             kSimplify,           kSinkTransposes,  kRecognizeSoftmax,
                             kRecognizeLayerNorm, kRecognizeGelu,   kRemoveNanChecks,
                             kRecognizeAttention, kFoldScales,      kImageNorms};

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

void check_options(const PassOptions& options) {
  if (options.opt_level < 0 || options.opt_level > kMaxOptLevel) {
    fail("the opt level is {}, but must be from 0 to {}", options.opt_level, kMaxOptLevel);
  }
  std::vector<std::string> known = builtin_pass_names();
  for (const ExtraPass& pass : options.extra_passes) {
    if (contains(known, pass.name)) {
      fail("two passes are named {}; rename the plugin's pass, or disable the plugin",
           quote(pass.name));
    }
    known.push_back(pass.name);
  }
  for (const std::string& name : options.target_pass_names) {
    if (!contains(known, name)) known.push_back(name);
  }
  std::ranges::sort(known);
  for (const auto* names : {&options.enable, &options.disable}) {
    for (const std::string& name : *names) {
      if (contains(known, name)) continue;
      fail("there is no pass named {}; the passes are {}", quote(name), fmt::join(known, ", "));
    }
  }
}

// The names and types of the inputs, then those of the outputs.
using Signature = std::array<std::vector<std::pair<std::string, TensorType>>, 2>;

Signature signature_of(const Graph& graph) {
  Signature signature;
  for (const auto& [name, node] : graph.inputs()) signature[0].emplace_back(name, graph[node].type);
  for (const auto& [name, node] : graph.outputs())
    signature[1].emplace_back(name, graph[node].type);
  return signature;
}

class Runner {
 public:
  Runner(Graph graph, const PassOptions& options)
      : graph_(std::move(graph)), signature_(signature_of(graph_)), options_(options) {}

  void run(const Pass& pass) { run(pass.name, options_.opt_level >= pass.opt_level, pass.run); }

  void run(PassStage stage) {
    for (const ExtraPass& pass : options_.extra_passes) {
      if (pass.stage == stage) run(pass.name, pass.on_by_default, pass.run);
    }
  }

  Graph finish() && { return std::move(graph_); }

 private:
  void run(std::string_view name, bool on_by_default, const std::function<Graph(Graph)>& pass) {
    if (contains(options_.disable, name) || !(on_by_default || contains(options_.enable, name))) {
      return;
    }
    PassRecord record{.name = std::string(name), .nodes_before = graph_.size()};
    const auto start = std::chrono::steady_clock::now();
    graph_ = pass(std::move(graph_));
    record.time = std::chrono::steady_clock::now() - start;
    record.nodes_after = graph_.size();
    if (options_.after_pass) options_.after_pass(record, graph_);
    check_result(name);
  }

  void check_result(std::string_view name) const {
    if (signature_of(graph_) != signature_) {
      bug("the pass {} changed the model's inputs or outputs", quote(name));
    }
    try {
      if (options_.verify) verify(graph_);
    } catch (const Error& error) {
      bug("the pass {} left a broken graph: {}", quote(name), error.what());
    }
  }

  Graph graph_;
  Signature signature_;
  const PassOptions& options_;
};

}  // namespace

PassStage parse_pass_stage(std::string_view name) {
  if (name == "imported") return PassStage::Imported;
  if (name == "optimized") return PassStage::Optimized;
  fail("there is no pass stage {}; the stages are imported and optimized", quote(name));
}

std::vector<std::string> builtin_pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  std::ranges::sort(names);
  return names;
}

Graph run_passes(Graph graph, const PassOptions& options) {
  check_options(options);
  Runner runner(std::move(graph), options);
  const auto tidy = [&] {
    runner.run(kSimplify);
    runner.run(kFoldConstants);
    runner.run(kMergeDuplicates);
  };

  runner.run(PassStage::Imported);
  runner.run(kRemoveDeadCode);
  // Merging comes first, so that a weight with many users is transposed once.
  runner.run(kMergeDuplicates);
  runner.run(kFoldConstants);
  tidy();

  // Before recognition, since a norm over channels is a layer norm only once they are last.
  runner.run(kSinkTransposes);
  tidy();
  // Transposes have stopped at these norms, and can then go on.
  runner.run(kImageNorms);
  runner.run(kSimplify);
  runner.run(kSinkTransposes);
  tidy();

  runner.run(kRecognizeSoftmax);
  runner.run(kRecognizeLayerNorm);
  runner.run(kRecognizeGelu);
  // The composites above bound their results, and the checks stand in the way of attention.
  runner.run(kRemoveNanChecks);
  runner.run(kSimplify);
  runner.run(kRecognizeAttention);

  // After recognition, which looks for some of the same factors.
  runner.run(kFoldScales);
  tidy();

  runner.run(PassStage::Optimized);
  return std::move(runner).finish();
}

}  // namespace tenon
