#include "tenon/tune/whole_model.h"

#include <algorithm>
#include <array>

#include "tenon/compile/compiler.h"

namespace tenon::compiler {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, stage, seconds)
}  // namespace tenon::compiler

namespace tenon::tuning {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, summary.warnings, summary.timings, variant, threads,
                                   devices, sizes, seconds, seconds_to_compare)

namespace {

constexpr size_t kLeastProfiledRuns = 3;
constexpr double kProfileSeconds = 0.3;
constexpr double kComparisonSeconds = 1;

struct SurveyedRegion {
  size_t variant = 0;
  driver::Target target;
  Graph graph;
};

// Compiles the whole model, and keeps what it takes to run it and to tune its regions.
class CompiledModel : compiler::Compiler {
 public:
  CompiledModel(const Workshop& workshop, const compiler::CompileOptions& options,
                const std::string& artifact)
      : Compiler(workshop.context, options), request_(workshop.request.model) {
    summary = compile({request_, resolve_variants(), artifact});
  }

  compiler::Summary summary;
  std::vector<Graph::Port> outputs;
  DimSizes sizes;
  Inputs inputs;
  std::vector<SurveyedRegion> regions;

 private:
  void after_import(wire::Imported& model) override {
    Compiler::after_import(model);
    outputs = model.graph.outputs();
    sizes = dim_sizes_of(model.graph, request_.samples);
    inputs = complete_inputs(model.graph, request_.samples, sizes);
  }

  void after_build(const driver::Target& target, driver::BuiltRegion& built) override {
    Compiler::after_build(target, built);
    regions.push_back({variant_index(), target, built.region.graph});
  }

  const wire::ImportRequest& request_;
};

std::map<Place, double> profile_model(const serve::Model& model, const Inputs& inputs) {
  serve::Session session(model);
  const serve::Buffers buffers = session.make_buffers(driver::to_arrays(inputs));
  session.time(buffers);
  // A disturbance only ever adds time.
  std::map<Place, Turns> runs;
  take_turns(1, kLeastProfiledRuns, kProfileSeconds, [&](size_t) {
    for (const auto& [place, seconds] : time_steps(buffers, session))
      runs[place].push_back(seconds);
  });
  std::map<Place, double> least;
  for (const auto& [place, times] : runs) least[place] = std::ranges::min(times);
  return least;
}

Answer survey_in_child(const Workshop& workshop, const std::vector<compiler::TuningEntry>& entries,
                       const serve::Announce& announce) {
  const Moment start = Clock::now();
  compiler::CompileOptions options = workshop.request.compile;
  options.progress = announce;
  options.tuning.clear();
  const std::string artifact = workshop.untuned.path();
  const CompiledModel compiled(workshop, options, artifact);

  announce("running it");
  const serve::Model model(workshop.context, artifact, workshop.load_options());
  const Json program = Json::parse(model.describe());
  Survey survey{compiled.summary,      program.at("variant"),
                program.at("threads"), program.at("devices"),
                compiled.sizes,        profile_model(model, compiled.inputs)};
  double run_seconds = 0;
  for (const auto& [place, seconds] : survey.seconds) run_seconds += seconds;
  survey.seconds_to_compare = Seconds(Clock::now() - start).count() +
                              std::max(kComparisonSeconds, 2 * kLeastTurns * run_seconds);

  announce("listing the candidates");
  compiler::Compiler tuned(workshop.context, {.records = entries_for(survey, entries)});
  std::vector<abi::Value> answers;
  for (const auto& [variant, target, graph] : compiled.regions) {
    if (variant != survey.variant) continue;
    answers.push_back(
        abi::Value::list({abi::Value::text(target.name), tuned.ask_for_candidates(target, graph)}));
  }
  return {Json(survey), abi::Value::list(std::move(answers))};
}

Answer compare_in_child(const Workshop& workshop, const std::vector<compiler::TuningEntry>& records,
                        const serve::Announce& announce) {
  const MemoryFile artifact;
  const CompiledModel compiled(workshop,
                               {.progress = announce,
                                .records = records,
                                .weights = workshop.request.compile.weights,
                                .recipe = workshop.request.compile.recipe},
                               artifact.path());

  announce("running it");
  const auto load = [&](const std::string& path) {
    return serve::Session(serve::Model(workshop.context, path, workshop.load_options()));
  };
  std::array sessions{load(workshop.untuned.path()), load(artifact.path())};
  const std::vector<Tensor> expected = driver::run_session(sessions[0], compiled.inputs);
  const serve::Buffers buffers = sessions[1].make_buffers(driver::to_arrays(compiled.inputs));
  const std::vector<Tensor> actual = driver::to_tensors(sessions[1].run(buffers));
  if (const auto difference =
          find_difference(compiled.outputs, expected, actual, workshop.request.tolerance)) {
    fail("its outputs differ from the untuned model's: {}. If that is acceptable, raise --rtol",
         *difference);
  }
  std::array<std::map<Place, Turns>, 2> times;
  take_turns(2, kLeastTurns, kComparisonSeconds, [&](size_t number) {
    for (const auto& [place, seconds] : time_steps(buffers, sessions[number])) {
      times[number][place].push_back(seconds);
    }
  });
  return {Json(times)};
}

}  // namespace

std::vector<compiler::TuningEntry> entries_for(const Survey& survey,
                                               std::vector<compiler::TuningEntry> entries) {
  std::erase_if(entries, [&](const compiler::TuningEntry& entry) {
    return std::ranges::none_of(
        survey.devices, [&](const auto& named) { return named.second == entry.key.device; });
  });
  return entries;
}

std::optional<Survey> survey_model(const Workshop& workshop,
                                   const std::vector<compiler::TuningEntry>& entries) {
  const WorkResult work =
      run_in_child(workshop, {"the untuned model", [&](const serve::Announce& announce) {
                                return survey_in_child(workshop, entries, announce);
                              }});
  if (work.failure) throw Error(*work.failure);
  if (!work.answer) return std::nullopt;
  auto survey = work.answer->json.get<Survey>();
  const abi::Value& answers = work.answer->data;
  for (size_t i = 0; i < answers.size(); ++i) {
    survey.problems.emplace_back(answers[i][0].as_bytes(),
                                 wire::decode_tuning_problems(answers[i][1]));
  }
  return survey;
}

std::vector<wire::TuningProblem> survey_sample(const Workshop& workshop, const Problem& problem,
                                               const std::vector<compiler::TuningEntry>& records) {
  const auto ask = [&](const serve::Announce& announce) {
    announce("listing the candidates");
    compiler::Compiler tuned(workshop.context, {.records = records});
    return Answer{Json(), tuned.ask_for_candidates(problem.target, problem.sample)};
  };
  const WorkResult work = run_in_child(workshop, {problem.name, ask});
  if (work.failure) throw Error(*work.failure);
  if (!work.answer) return {};
  return wire::decode_tuning_problems(work.answer->data);
}

std::optional<ModelComparison> compare_models(const Workshop& workshop, const Survey& survey,
                                              const std::vector<compiler::TuningEntry>& records) {
  constexpr double kUsualSpread = 10;
  const WorkResult work = run_in_child(
      workshop, {"the tuned model",
                 [&](const serve::Announce& announce) {
                   return compare_in_child(workshop, records, announce);
                 },
                 workshop.request.timeout + Seconds(kUsualSpread * survey.seconds_to_compare)});
  if (work.failure) return ModelComparison{work.failure->what()};
  if (!work.answer) return std::nullopt;
  return ModelComparison{std::nullopt, work.answer->json.at(0), work.answer->json.at(1)};
}

}  // namespace tenon::tuning
