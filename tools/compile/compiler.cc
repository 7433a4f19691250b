#include "tenon/compile/compiler.h"

#include <algorithm>
#include <filesystem>

#include "tenon/abi/cancellation.h"
#include "tenon/compile/explanation.h"
#include "tenon/compile/missing_functions.h"
#include "tenon/compile/web_export.h"
#include "tenon/driver/optimize.h"
#include "tenon/driver/pins.h"
#include "tenon/ir/text.h"
#include "tenon/recipe/custom_encoding.h"
#include "tenon/recipe/rewriter.h"
#include "tenon/report/page.h"
#include "tenon/sdk/frontend/state.h"

namespace tenon::compiler {

using driver::Stage;

Compiler::Compiler(const abi::Context& context, const CompileOptions& options)
    : options_(options),
      environment_(context),
      resolver_(environment_),
      used_files_(options.used_files),
      ir_dumps_(options.dump_ir, "IR dump", used_files_),
      code_dumps_(options.dump_code, "code dump", used_files_) {
  for (const std::string& file : environment_.files) used_files_.add_input(file);
  used_files_.add_input(options.tuning);
  used_files_.add_output(options.report, "report");
  if (!options.target.empty()) environment_.settings.variants = {{driver::Located{options.target}}};
  resolver_.check_tables();
  if (!options.tuning.empty()) records_.emplace(read_tuning_file(options.tuning));
  if (options.records) records_.emplace(*options.records);
  used_files_.add_input(options.recipe);
  if (!options.weights.empty()) recipe::check_format(environment_, options.weights);
  if (!options.recipe.empty() && !options.choices)
    options_.choices = recipe::read_recipe(options.recipe);
}

std::vector<std::vector<Target>> Compiler::resolve_variants() {
  std::vector<std::vector<Target>> variants;
  for (const std::vector<driver::Located>& list : environment_.settings.variants) {
    for (const Target& target : variants.emplace_back(resolver_.resolve(list))) {
      if (const auto reason = why_cannot_compile(environment_, target)) {
        unavailable("cannot compile for the target {}: {}", target.name, *reason);
      }
    }
    // The runner checks the names of passes, which takes no model.
    PassOptions passes = pass_options(environment_, variants.back());
    for (ExtraPass& pass : passes.extra_passes) pass.run = std::identity();
    run_passes(Graph(), passes);
  }
  for (const std::string& file : resolver_.files()) used_files_.add_input(file);
  check_pins(environment_.settings.pins, variants);
  if (!options_.export_folder.empty()) export_kind_ = choose_export(environment_, variants);
  return variants;
}

Summary Compiler::compile(driver::Job job) {
  const auto* request = std::get_if<wire::ImportRequest>(&job.model);
  const std::string model_file = request != nullptr ? request->path : "";
  artifact_ = job.artifact;
  variants_ = job.variants;
  job.cancellation = options_.cancellation;
  cancellable(options_.cancellation, [&] { driver::compile(environment_, std::move(job), *this); });
  time_from_now("");
  if (page_) {
    report::write_page({model_file, abi::describe_artifact(artifact_), summary_.explanation},
                       *page_);
  }
  return std::move(summary_);
}

abi::Value Compiler::ask_for_candidates(const Target& target, const Graph& region) {
  if (!environment_.functions.contains("codegen.candidates." + target.kind))
    return abi::Value::list({});
  wire::BuildOptions options = build_options(environment_);
  before_build(target, options);
  return call_hook(environment_, "candidates", target,
                   {wire::encode(region), wire::encode(options)});
}

void Compiler::start(Stage stage, const Target* target) {
  const auto announce = [&](const std::string& activity, std::string timed_as) {
    check_cancellation();
    if (options_.progress && !activity.empty()) options_.progress(activity);
    time_from_now(std::move(timed_as));
  };
  switch (stage) {
    case Stage::Import: return announce("reading the model", "import");
    case Stage::Passes: return announce("optimising", "");
    case Stage::Partition: return announce("", "partition");
    case Stage::Build: return announce("building for " + target->name, "build " + target->name);
    case Stage::Link: return announce("", "link");
    case Stage::Write: claim_outputs(); return announce("writing the artifact", "write");
  }
}

void Compiler::warn(const std::string& message) {
  if (std::ranges::count(summary_.warnings, message) == 0) summary_.warnings.push_back(message);
}

void Compiler::after_import(wire::Imported& model) {
  frontend::declare_state(model, options_.state);
  if (options_.gradient) differentiate(model, *options_.gradient);
  if (options_.choices || !options_.weights.empty()) follow_recipe(model.graph);
  if (export_kind_ == ExportKind::Source && !model.state.tensors.empty()) {
    fail(
        "exported source keeps no state; compile without --state, and pass it as inputs and "
        "outputs");
  }
  summary_.files = model.files;
  for (const std::string& file : model.files) used_files_.add_input(file);
  operators_ = model.operators;
}

void Compiler::before_passes(Graph& graph, const std::vector<Target>& targets) {
  VariantSummary& variant = summary_.variants.emplace_back();
  for (const Target& target : targets) variant.targets.push_back({target.name, to_string(target)});
  dump_graph("imported", graph);
  for (const std::string& warning : resolver_.ignored()) warn(warning);
  if (!environment_.untrusted.lost_attributes && resolver_.ignored().empty()) return;
  std::set<std::string> missing;
  graph = without_missing_functions(graph, environment_, targets, missing);
  for (const std::string& function : missing) {
    warn(fmt::format(
        "no trusted setting gives the function '{}', so its kernels run without their schedules",
        function));
  }
}

void Compiler::follow_recipe(Graph& graph) {
  if (options_.progress) options_.progress("quantising");
  time_from_now("quantize");
  graph = recipe::prepare(std::move(graph), variants_);
  const std::vector<recipe::Layer> layers = recipe::find_layers(graph);
  recipe::Recipe choices = recipe::complete(
      graph, layers, options_.choices.value_or(recipe::Recipe()),
      options_.weights.empty() ? std::string(recipe::kFloat) : options_.weights, environment_);
  if (layers.empty()) warn(std::string(recipe::kNoLayers));
  graph = recipe::apply(graph, layers, choices, environment_);
  summary_.layers = std::move(choices);
}

void Compiler::after_pass(const PassRecord& pass, const Graph& result) {
  add_time("pass " + pass.name, pass.time);
  dump_graph(pass.name, result);
}

void Compiler::before_build(const Target& target, wire::BuildOptions& options) {
  options.dump_ir = !options_.report.empty() || ir_dumps_.enabled();
  options.dump_code = !options_.report.empty() || code_dumps_.enabled();
  if (records_) options.records = records_->offer(environment_.context, target);
}

void Compiler::after_build(const Target& target, driver::BuiltRegion& built) {
  auto& [region, program] = built;
  std::vector<TargetSummary>& targets = summary_.variants.back().targets;
  size_t number = 0;
  for (const TargetSummary& each : targets) number += each.regions;
  const std::string prefix = fmt::format("{}-region{}", target.name, number);
  dump_graph(prefix, region.graph);
  for (const auto& [name, text] : program.ir_dumps) ir_dumps_.write(prefix + '-' + name, text);
  for (const auto& [name, text] : program.code_dumps) code_dumps_.write(prefix + '-' + name, text);
  if (records_) records_->note(target, program.records);
  list_operations_of_lone_step(region.graph, program);
  targets[region.target].regions += 1;
  targets[region.target].nodes += region.nodes.size();
  targets[region.target].kernels += program.steps.size();
}

void Compiler::after_link(const Graph& graph, driver::Variant& variant) {
  VariantSummary& summary = summary_.variants.back();
  summary.refusals = variant.refusals.items();
  summary.copies = std::ranges::count_if(variant.program.steps, [](const auto& step) {
    return std::holds_alternative<driver::LinkedProgram::Copy>(step);
  });
  summary.workspace_bytes = variant.buffers.workspace_bytes;
  if (export_kind_ == ExportKind::Source)
    exported_ = export_sources(environment_, variant.program.targets[0], graph);
  if (export_kind_ == ExportKind::Web && variant_index() == 0) export_for_the_web(variant.program);
}

void Compiler::export_for_the_web(const driver::LinkedProgram& program) {
  namespace fs = std::filesystem;
  const std::string name = fs::path(artifact_).stem();
  exported_ = web_scripts(environment_, program, variants_, name);
  const fs::path copy = fs::path(options_.export_folder) / (name + ".tenon");
  const auto resolved = [](const fs::path& path) {
    std::error_code reported_when_written;
    return fs::weakly_canonical(fs::absolute(path), reported_when_written);
  };
  if (resolved(copy) != resolved(artifact_)) exported_artifact_ = copy;
}

void Compiler::before_commit(std::span<const driver::Variant> variants, int64_t bytes) {
  summary_.artifact_bytes = bytes;
  if (records_) records_->add_to(summary_);
  if (!options_.tuning.empty()) summary_.files.push_back(options_.tuning);
  if (!options_.recipe.empty()) summary_.files.push_back(options_.recipe);
  summary_.files.insert(summary_.files.end(), resolver_.files().begin(), resolver_.files().end());
  if (page_) summary_.explanation = explain(variants, summary_, operators_);
  summary_.exported = write_exported(exported_, options_.export_folder);
  if (exported_artifact_.empty()) return;
  AtomicFile copy(exported_artifact_);
  write_artifact(variants, copy);
  copy.commit();
  summary_.exported.push_back(exported_artifact_);
}

// A clash, or a page that cannot be written, is found out while nothing has changed.
void Compiler::claim_outputs() {
  used_files_.add_output(artifact_, "artifact");
  used_files_.add_output(exported_artifact_, "exported artifact");
  for (const auto& [name, contents] : exported_) {
    used_files_.add_output(options_.export_folder + '/' + name, "exported source");
  }
  if (!options_.report.empty()) page_.emplace(options_.report);
}

void Compiler::time_from_now(std::string stage) {
  const Clock::time_point now = Clock::now();
  if (!stage_.empty()) add_time(stage_, now - stage_start_);
  stage_ = std::move(stage);
  stage_start_ = now;
}

void Compiler::add_time(const std::string& stage, std::chrono::duration<double> time) {
  auto found = std::ranges::find(summary_.timings, stage, &Timing::stage);
  if (found == summary_.timings.end()) found = summary_.timings.insert(found, {stage});
  found->seconds += time.count();
}

void Compiler::dump_graph(const std::string& name, const Graph& graph) {
  if (ir_dumps_.enabled()) ir_dumps_.write(name + ".graph", to_text(graph));
}

}  // namespace tenon::compiler
