#include "tenon/driver/compilation.h"

#include <algorithm>
#include <chrono>

#include "tenon/abi/cancellation.h"
#include "tenon/driver/explanation.h"
#include "tenon/driver/import.h"
#include "tenon/driver/missing_functions.h"
#include "tenon/driver/pins.h"
#include "tenon/driver/straight_lines.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/text.h"

namespace tenon::driver {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Adds the time for which it lives to a stage's, even if the stage throws.
class Stopwatch {
 public:
  Stopwatch(Report& report, std::string stage) : report_(report), stage_(std::move(stage)) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { add_time(report_, stage_, std::chrono::steady_clock::now() - start_); }

  static void add_time(Report& report, const std::string& stage,
                       std::chrono::duration<double> time) {
    auto found = std::ranges::find(report.timings, stage, &Timing::stage);
    if (found == report.timings.end()) found = report.timings.insert(found, {stage});
    found->seconds += time.count();
  }

 private:
  Report& report_;
  std::string stage_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

std::vector<TargetReport> target_reports(const std::vector<Target>& targets,
                                         const std::vector<BuiltRegion>& regions) {
  std::vector<TargetReport> reports;
  for (const Target& target : targets) reports.push_back({target.name, to_string(target)});
  for (const auto& [region, program] : regions) {
    reports[region.target].regions += 1;
    reports[region.target].nodes += region.nodes.size();
    reports[region.target].kernels += program.steps.size();
  }
  return reports;
}

}  // namespace

Compilation::Compilation(const abi::Context& context, const CompileOptions& options)
    : options_(options),
      environment_(context),
      resolver_(environment_),
      used_files_(options.used_files),
      ir_dumps_(options.dump_ir, "IR dump", used_files_),
      code_dumps_(options.dump_code, "code dump", used_files_) {
  for (const std::string& file : environment_.files) used_files_.add_input(file);
  used_files_.add_input(options.tuning);
  used_files_.add_output(options.report.path, "report");
  if (!options.target.empty()) environment_.settings.variants = {{Located{options.target}}};
  resolver_.check_tables();
  if (!options.tuning.empty()) use_records(read_tuning_file(options.tuning));
}

std::vector<Target> Compilation::resolve(const std::vector<Located>& list) {
  std::vector<Target> targets = resolver_.resolve(list);
  for (const Target& target : targets) {
    if (const auto reason = why_cannot_compile(environment_, target)) {
      unavailable("cannot compile for the target {}: {}", target.name, *reason);
    }
  }
  for (const std::string& file : resolver_.files()) used_files_.add_input(file);
  // The runner checks the names of passes, which takes no model.
  PassOptions passes = pass_options(targets);
  for (ExtraPass& pass : passes.extra_passes) pass.run = std::identity();
  run_passes(Graph(), passes);
  return targets;
}

std::vector<std::vector<Target>> Compilation::resolve_variants() {
  std::vector<std::vector<Target>> variants;
  for (const std::vector<Located>& list : environment_.settings.variants) {
    variants.push_back(resolve(list));
  }
  check_pins(environment_.settings.pins, variants);
  if (!options_.export_folder.empty()) check_export(environment_, variants);
  return variants;
}

wire::Imported Compilation::import(const wire::ImportRequest& request) {
  announce("reading the model");
  model_file_ = request.path;
  const Stopwatch stopwatch(report_, "import");
  wire::ImportRequest watched = request;
  watched.cancellation = options_.cancellation;
  return wire::decode_imported(call_importer(environment_, watched));
}

// A plugin's pass that does not run is just a known name, so it cannot upset the compile.
PassOptions Compilation::pass_options(const std::vector<Target>& targets) const {
  const Settings& settings = environment_.settings;
  PassOptions options{settings.opt_level, settings.enabled_passes, settings.disabled_passes};
  std::vector<std::string>& known = options.target_pass_names;
  for (const auto& [name, kind] : environment_.kinds) {
    known.insert(known.end(), kind.passes.begin(), kind.passes.end());
  }
  for (const PluginPass& pass : environment_.passes) {
    const bool wanted = contains(options.enable, pass.name) ||
                        std::ranges::any_of(targets, [&](const Target& target) {
                          return contains(pass.kinds, target.kind);
                        });
    if (!wanted || contains(options.disable, pass.name)) {
      known.push_back(pass.name);
      continue;
    }
    const std::string function = "pass." + pass.name;
    if (const auto reason = environment_.why_unavailable(function)) {
      unavailable("cannot run the pass {}: {}", pass.name, *reason);
    }
    const auto run = [this, function](const Graph& graph) {
      return rewrite_straight_lines(graph, [&](const Graph& line) {
        const abi::Value result = environment_.context.call(function, {wire::encode(line)});
        try {
          return wire::decode_graph(result);
        } catch (const Error& error) {
          fail("{} returned no valid graph: {}", function, error.what());
        }
      });
    };
    options.extra_passes.push_back({pass.name, parse_pass_stage(pass.stage), run});
  }
  return options;
}

Graph Compilation::optimize(Graph graph, const std::vector<Target>& targets,
                            const std::vector<std::string>& also_disabled) {
  announce("optimising");
  dump_graph("imported", graph);
  if (environment_.untrusted.lost_attributes || !resolver_.ignored().empty()) {
    graph = without_missing_functions(graph, environment_.context, targets, missing_functions_);
  }
  PassOptions options = pass_options(targets);
  options.disable.insert(options.disable.end(), also_disabled.begin(), also_disabled.end());
  options.after_pass = [&](const PassRecord& record, const Graph& result) {
    Stopwatch::add_time(report_, "pass " + record.name, record.time);
    dump_graph(record.name, result);
  };
  return without_dead_nodes(run_passes(std::move(graph), options));
}

void Compilation::add_variants(wire::Imported model,
                               const std::vector<std::vector<Target>>& variants) {
  report_.files = std::move(model.files);
  for (const std::string& file : report_.files) used_files_.add_input(file);
  operators_ = std::move(model.operators);
  for (const std::vector<Target>& targets : variants) {
    const PinMatcher pins(environment_.settings.pins, targets, operators_);
    std::vector<std::string> disabled;
    if (pins.divides_attention(model.graph)) disabled.emplace_back("recognize-attention");
    // The last variant takes the weights, so that each is freed as a pass replaces it.
    Graph graph = &targets == &variants.back() ? std::exchange(model.graph, {}) : model.graph;
    graph = optimize(std::move(graph), targets, disabled);
    for (std::string& warning : pins.warnings(graph)) {
      if (!contains(report_.warnings, warning)) report_.warnings.push_back(std::move(warning));
    }
    add_variant(graph, targets, pins.apply(graph));
    if (!options_.export_folder.empty())
      exported_ = export_sources(environment_, targets[0], graph);
  }
}

void Compilation::add_variant(const Graph& graph, const std::vector<Target>& targets,
                              const Pinned& pinned) {
  std::vector<Claimant> claimants;
  for (const Target& target : targets) {
    const auto claim = [this, &target](const Graph& offered) {
      return wire::decode_claims(environment_.context.call(
          "codegen.claim." + target.kind, {wire::encode(target), wire::encode(offered)}));
    };
    claimants.push_back({target.name, claim});
  }
  std::vector<BuiltRegion> regions;
  RefusalList refusals;
  for (const StraightLine& line : straight_lines(graph)) {
    Pinned line_pins;
    for (const NodeId id : line.source) line_pins.push_back(pinned[id]);
    Partitioner partitioner(line.graph, claimants, std::move(line_pins),
                            advice_for_unclaimed(targets));
    for (BuiltRegion& built : build_regions(partitioner, targets, regions.size())) {
      for (auto* ids : {&built.region.nodes, &built.region.inputs, &built.region.outputs}) {
        for (NodeId& id : *ids) id = line.source[id];
      }
      regions.push_back(std::move(built));
    }
    partitioner.list_refusals(refusals);
  }
  VariantReport report{target_reports(targets, regions), std::move(refusals).take()};

  const Stopwatch stopwatch(report_, "link");
  LinkedProgram program = link(graph, targets, std::move(regions));
  BufferAssignment buffers = assign_buffers(program);
  report.copies = std::ranges::count_if(program.steps, [](const LinkedProgram::Step& step) {
    return std::holds_alternative<LinkedProgram::Copy>(step);
  });
  report.workspace_bytes = buffers.workspace_bytes;
  report_.variants.push_back(std::move(report));
  variants_.push_back({std::move(program), std::move(buffers)});
}

std::string Compilation::advice_for_unclaimed(const std::vector<Target>& targets) const {
  std::string others;
  for (const auto& [name, kind] : environment_.kinds) {
    if (std::ranges::count(targets, name, &Target::kind) != 0) continue;
    others += (others.empty() ? ". Also installed: " : ", ") + name;
  }
  return "Add a target that takes it to --target, or to `targets` in tenon.toml" + others;
}

// A region that is declined changes the partition. Those that stay the same are not built again.
std::vector<BuiltRegion> Compilation::build_regions(Partitioner& partitioner,
                                                    const std::vector<Target>& targets,
                                                    size_t first_number) {
  std::map<std::pair<size_t, std::vector<NodeId>>, Program> programs;
  std::vector<Region> regions;
  const auto is_built = [&](const Region& region) {
    return programs.contains({region.target, region.nodes});
  };
  do {
    {
      const Stopwatch stopwatch(report_, "partition");
      regions = partitioner.partition();
    }
    for (const Region& region : regions) {
      if (is_built(region)) continue;
      try {
        programs.emplace(std::pair(region.target, region.nodes),
                         build(region, targets[region.target]));
      } catch (const Error& error) {
        if (error.status() != TENON_DECLINED) throw;
        partitioner.decline(region.target, region.nodes, error.what());
      }
    }
  } while (!std::ranges::all_of(regions, is_built));

  std::vector<BuiltRegion> built;
  for (Region& region : regions) {
    Program& program = programs.at({region.target, region.nodes});
    const std::string prefix =
        fmt::format("{}-region{}", targets[region.target].name, first_number + built.size());
    dump_graph(prefix, region.graph);
    if (records_) records_->note(targets[region.target], program.records);
    if (region_watcher_) region_watcher_(variants_.size(), targets[region.target], region.graph);
    for (const auto& [name, text] : program.ir_dumps) ir_dumps_.write(prefix + '-' + name, text);
    for (const auto& [name, text] : program.code_dumps)
      code_dumps_.write(prefix + '-' + name, text);
    list_operations_of_lone_step(region.graph, program);
    built.push_back({std::move(region), std::move(program)});
  }
  return built;
}

Program Compilation::build(const Region& region, const Target& target) {
  announce("building for " + target.name);
  const Stopwatch stopwatch(report_, "build " + target.name);
  const abi::Value program = environment_.context.call(
      "codegen.build." + target.kind,
      {wire::encode(target), wire::encode(region.graph), wire::encode(build_options(target))});
  return wire::decode_program(program, region.graph.symbols());
}

abi::Value Compilation::ask_for_candidates(const Target& target, const Graph& region) {
  const std::string hook = "codegen.candidates." + target.kind;
  if (!environment_.functions.contains(hook)) return abi::Value::list({});
  return environment_.context.call(
      hook, {wire::encode(target), wire::encode(region), wire::encode(build_options(target))});
}

wire::BuildOptions Compilation::build_options(const Target& target) {
  const bool reports = !options_.report.path.empty();
  wire::BuildOptions options{environment_.settings.opt_level, environment_.settings.disabled_passes,
                             reports || ir_dumps_.enabled(), reports || code_dumps_.enabled()};
  options.threads = environment_.settings.threads;
  options.cancellation = options_.cancellation;
  if (records_) options.records = records_->offer(environment_.context, target);
  return options;
}

Report Compilation::write(const std::string& path) && {
  if (records_) records_->add_to(report_);
  if (!options_.tuning.empty()) report_.files.push_back(options_.tuning);
  report_.files.insert(report_.files.end(), resolver_.files().begin(), resolver_.files().end());
  warn_of_untrusted_settings();
  used_files_.add_output(path, "artifact");
  for (const auto& [name, contents] : exported_) {
    used_files_.add_output(options_.export_folder + '/' + name, "exported source");
  }
  // A page that cannot be written is found out while nothing has changed.
  std::optional<AtomicFile> page;
  if (!options_.report.path.empty()) page.emplace(options_.report.path);
  announce("writing the artifact");
  {
    const Stopwatch stopwatch(report_, "write");
    AtomicFile file(path);
    report_.artifact_bytes = write_artifact(variants_, file);
    check_cancellation();
    report_.exported = write_exported(exported_, options_.export_folder);
    file.commit();
  }
  if (page) {
    report_.explanation = explain(variants_, report_, operators_);
    options_.report.write(model_file_, abi::describe_artifact(path), report_.explanation, *page);
  }
  return std::move(report_);
}

void Compilation::warn_of_untrusted_settings() {
  std::ranges::copy(resolver_.ignored(), std::back_inserter(report_.warnings));
  for (const std::string& function : missing_functions_) {
    report_.warnings.push_back(fmt::format(
        "no trusted setting gives the function '{}', so its kernels run without their schedules",
        function));
  }
}

void Compilation::announce(const std::string& activity) const {
  check_cancellation();
  if (options_.progress) options_.progress(activity);
}

void Compilation::dump_graph(const std::string& name, const Graph& graph) {
  if (ir_dumps_.enabled()) ir_dumps_.write(name + ".graph", to_text(graph));
}

}  // namespace tenon::driver
