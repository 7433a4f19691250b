#include "tenon/quantize/workbench.h"

#include <algorithm>

#include "tenon/abi/cancellation.h"
#include "tenon/compile/target_status.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/support/memory_file.h"
#include "tenon/verify/run_model.h"

namespace tenon::quantize {
namespace {

Graph prepared_graph(const abi::Context& context, const wire::Imported& model,
                     const Request& request) {
  request.progress("optimising", 0, 0);
  return recipe::prepare(model.graph, compiler::Compiler(context, {}).resolve_variants());
}

std::vector<recipe::Layer> some_layers(const Graph& graph) {
  std::vector<recipe::Layer> layers = recipe::find_layers(graph);
  if (layers.empty()) fail("{}", recipe::kNoLayers);
  return layers;
}

// A CPU compiles soonest, and holds any tensor.
std::string target_that_runs_here(const driver::Environment& environment) {
  std::vector<compiler::TargetStatus> working = compiler::target_statuses(environment.context);
  std::erase_if(working, [](const auto& each) { return !each.can_compile || !each.can_run; });
  if (working.empty()) unavailable("no installed target runs here, and calibration needs one");
  return std::ranges::max(working, {},
                          [&](const compiler::TargetStatus& each) {
                            const driver::TargetKind& kind = environment.kinds.at(each.kind);
                            return std::pair(kind.device == "cpu", kind.passes.size());
                          })
      .name;
}

}  // namespace

Workbench::Workbench(const abi::Context& context, const wire::Imported& model,
                     const Request& wanted)
    : request(wanted),
      environment(context),
      graph(prepared_graph(context, model, wanted)),
      layers(some_layers(graph)),
      samples(wanted.samples, graph, model.state, [&](size_t done) {
        wanted.progress("checking the samples", static_cast<int64_t>(done),
                        std::ssize(wanted.samples));
      }) {
  Graph probe;
  const Value x = probe.add_input("x", {DType::F32, {4, 4}});
  probe.add_output("y", matmul(x, x).id());
  try {
    build(std::move(probe));
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
    stand_in_ = target_that_runs_here(environment);
  }
}

Trial Workbench::build(Graph trial) const {
  const MemoryFile file;
  compiler::Compiler compiler(environment.context,
                              {.target = stand_in_, .cancellation = request.cancellation});
  if (!stand_in_.empty()) {
    compiler.environment().settings.host.reset();
    compiler.environment().settings.pins.clear();
  }
  const compiler::Summary summary = compiler.compile(
      {wire::Imported{std::move(trial)}, compiler.resolve_variants(), file.path()});
  const serve::Model model(environment.context, file.path(),
                           stand_in_.empty() ? request.load_options : "{}");
  return {model, serve::Session(model), summary.artifact_bytes};
}

std::vector<Tensor> Workbench::run(Trial& trial, size_t sample, const Inputs& extra) const {
  check_cancellation();
  Inputs inputs = samples.read(sample);
  inputs.insert(extra.begin(), extra.end());
  return frontend::within(samples.name(sample),
                          [&] { return driver::run_session(trial.session, inputs); });
}

}  // namespace tenon::quantize
