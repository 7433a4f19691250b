#include "tenon/api/compile.h"

#include "tenon/compile/compile.h"
#include "tenon/ir/verify.h"
#include "tenon/support/memory_file.h"

namespace tenon {
namespace {

// Returns what `body` throws as a failure.
template <typename T, typename Body>
Result<T> attempt(const Body& body) {
  std::optional<Result<T>> result;
  Status status = Status::of(
      [&](TenonResult* error) { return abi::guard(error, [&] { result.emplace(body()); }); });
  if (!status.ok()) return status;
  return std::move(*result);
}

compiler::CompileOptions driver_options(const CompileOptions& options) {
  std::optional<compiler::Differentiation> gradient;
  if (!options.gradient.empty() || !options.wrt.empty()) gradient = {options.gradient, options.wrt};
  return {.target = options.target,
          .report = options.report,
          .tuning = options.tuning,
          .state = options.state,
          .gradient = gradient,
          .cancellation = options.cancellation != nullptr ? options.cancellation->get() : nullptr};
}

CompileSummary summarize(const compiler::Summary& summary) {
  std::string placement = compiler::placement_summary(summary);
  if (summary.tuning) placement += compiler::tuning_summary(*summary.tuning) + '\n';
  return {placement, summary.warnings};
}

}  // namespace

Result<CompileSummary> compile_graph(const Context& context, Graph graph,
                                     const std::string& artifact, const CompileOptions& options) {
  return attempt<CompileSummary>([&] {
    if (graph.outputs().empty()) fail("the graph has no output; name one with add_output");
    verify(graph);
    return summarize(compiler::compile_graph(abi::Context(*context.get()), {std::move(graph)},
                                             artifact, driver_options(options)));
  });
}

Result<CompileSummary> compile_model(const Context& context, const wire::ImportRequest& model,
                                     const std::string& artifact, const CompileOptions& options) {
  return attempt<CompileSummary>([&] {
    return summarize(compiler::compile_model(abi::Context(*context.get()), model, artifact,
                                             driver_options(options)));
  });
}

Result<Model> compile_and_load(const Context& context, Graph graph, const CompileOptions& options) {
  return attempt<Model>([&]() -> Result<Model> {
    const MemoryFile artifact;
    Status status = compile_graph(context, std::move(graph), artifact.path(), options);
    if (!status.ok()) return status;
    return Model::load(context, artifact.path());
  });
}

}  // namespace tenon
