#include "tenon/driver/pipeline.h"

#include <algorithm>

#include "tenon/abi/cancellation.h"
#include "tenon/driver/import.h"
#include "tenon/driver/optimize.h"
#include "tenon/driver/pins.h"
#include "tenon/driver/straight_lines.h"

namespace tenon::driver {
namespace {

// Gives the region's program, or throws TENON_DECLINED.
using BuildHook = std::function<Program(const Region&)>;

// A region that is declined changes the partition. Those that stay the same are not built again.
std::vector<BuiltRegion> build_regions(Partitioner& partitioner, const BuildHook& build,
                                       Observer& observer) {
  std::map<std::pair<size_t, std::vector<NodeId>>, Program> programs;
  std::vector<Region> regions;
  const auto is_built = [&](const Region& region) {
    return programs.contains({region.target, region.nodes});
  };
  do {
    observer.start(Stage::Partition, nullptr);
    regions = partitioner.partition();
    for (const Region& region : regions) {
      try {
        if (!is_built(region))
          programs.emplace(std::pair(region.target, region.nodes), build(region));
      } catch (const Error& error) {
        if (error.status() != TENON_DECLINED) throw;
        partitioner.decline(region.target, region.nodes, error.what());
      }
    }
  } while (!std::ranges::all_of(regions, is_built));

  std::vector<BuiltRegion> built;
  for (Region& region : regions) {
    Program& program = programs.at({region.target, region.nodes});
    built.push_back({std::move(region), std::move(program)});
  }
  return built;
}

std::string advice_for_unclaimed(const Environment& environment,
                                 const std::vector<Target>& targets) {
  std::string others;
  for (const auto& [name, kind] : environment.kinds) {
    if (std::ranges::count(targets, name, &Target::kind) != 0) continue;
    others += (others.empty() ? ". Also installed: " : ", ") + name;
  }
  return "Add a target that takes it to --target, or to `targets` in tenon.toml" + others;
}

}  // namespace

void compile(const Environment& environment, Job job, Observer& observer) {
  if (auto* request = std::get_if<wire::ImportRequest>(&job.model)) {
    observer.start(Stage::Import, nullptr);
    request->cancellation = job.cancellation;
    job.model = wire::decode_imported(call_importer(environment, *request));
  }
  auto& model = std::get<wire::Imported>(job.model);
  observer.after_import(model);

  std::vector<Variant> variants;
  for (const std::vector<Target>& targets : job.variants) {
    observer.start(Stage::Passes, nullptr);
    // The last variant takes the weights, so that each is freed as a pass replaces it.
    Graph graph = &targets == &job.variants.back() ? std::exchange(model.graph, {}) : model.graph;
    observer.before_passes(graph, targets);
    const PinMatcher pins(environment.settings.pins, targets, model.operators);
    PassOptions passes = pass_options(environment, targets);
    if (pins.divides_attention(graph)) passes.disable.emplace_back("recognize-attention");
    passes.after_pass = std::bind_front(&Observer::after_pass, &observer);
    graph = with_length_in_a_buffer(optimize(std::move(graph), targets, passes), model.state);
    for (const std::string& warning : pins.warnings(graph)) observer.warn(warning);

    std::vector<Claimant> claimants;
    for (const Target& target : targets) claimants.push_back(claimant_for(environment, target));
    const BuildHook build = [&](const Region& region) {
      const Target& target = targets[region.target];
      observer.start(Stage::Build, &target);
      wire::BuildOptions options = build_options(environment);
      options.cancellation = job.cancellation;
      observer.before_build(target, options);
      return wire::decode_program(call_hook(environment, "build", target,
                                            {wire::encode(region.graph), wire::encode(options)}),
                                  region.graph.symbols());
    };

    // No plugin sees control flow, so each straight line is partitioned and built on its own.
    Variant& variant = variants.emplace_back();
    std::vector<BuiltRegion> regions;
    for (const StraightLine& line : straight_lines(graph)) {
      Partitioner partitioner(line.graph, claimants, pins.apply(line.graph),
                              advice_for_unclaimed(environment, targets));
      for (BuiltRegion& built : build_regions(partitioner, build, observer)) {
        for (auto* ids : {&built.region.nodes, &built.region.inputs, &built.region.outputs}) {
          for (NodeId& id : *ids) id = line.source[id];
        }
        observer.after_build(targets[built.region.target], built);
        regions.push_back(std::move(built));
      }
      partitioner.list_refusals(variant.refusals);
    }

    observer.start(Stage::Link, nullptr);
    variant.program =
        link(graph, model.state, targets, memories_of(environment, targets), std::move(regions));
    for (LinkedProgram::Port& input : variant.program.inputs)
      input.reason = model.shape_reasons[input.name];
    variant.program.forms = model.forms;
    variant.program.attachments = model.attachments;
    variant.buffers = assign_buffers(variant.program);
    observer.after_link(graph, variant);
  }

  observer.start(Stage::Write, nullptr);
  AtomicFile file(job.artifact);
  const int64_t bytes = write_artifact(variants, file);
  check_cancellation();
  observer.before_commit(variants, bytes);
  file.commit();
}

wire::BuildOptions build_options(const Environment& environment) {
  const Settings& settings = environment.settings;
  return {.opt_level = settings.opt_level,
          .disabled_passes = settings.disabled_passes,
          .threads = settings.threads,
          .registry = {tenon_function_call, environment.context.get()}};
}

}  // namespace tenon::driver
