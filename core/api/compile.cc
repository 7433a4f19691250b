#include "tenon/api/compile.h"

#include "tenon/driver/compile.h"
#include "tenon/driver/memory_file.h"
#include "tenon/ir/verify.h"
#include "tenon/report/page.h"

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

driver::CompileOptions driver_options(const CompileOptions& options) {
  return {.target = options.target,
          .report = {options.report, report::write_compile_page},
          .tuning = options.tuning,
          .cancellation = options.cancellation != nullptr ? options.cancellation->get() : nullptr};
}

CompileSummary summarize(const driver::Report& report) {
  std::string placement = driver::placement_summary(report);
  if (report.tuning) placement += driver::tuning_summary(*report.tuning) + '\n';
  return {placement, report.warnings};
}

}  // namespace

Result<CompileSummary> compile_graph(const Context& context, Graph graph,
                                     const std::string& artifact, const CompileOptions& options) {
  return attempt<CompileSummary>([&] {
    if (graph.outputs().empty()) fail("the graph has no output; name one with add_output");
    verify(graph);
    return summarize(driver::compile_graph(abi::Context(*context.get()), {std::move(graph)},
                                           artifact, driver_options(options)));
  });
}

Result<CompileSummary> compile_model(const Context& context, const wire::ImportRequest& model,
                                     const std::string& artifact, const CompileOptions& options) {
  return attempt<CompileSummary>([&] {
    return summarize(driver::compile_model(abi::Context(*context.get()), model, artifact,
                                           driver_options(options)));
  });
}

Result<Model> compile_and_load(const Context& context, Graph graph, const CompileOptions& options) {
  return attempt<Model>([&]() -> Result<Model> {
    const driver::MemoryFile artifact;
    Status status = compile_graph(context, std::move(graph), artifact.path(), options);
    if (!status.ok()) return status;
    return Model::load(context, artifact.path());
  });
}

}  // namespace tenon
