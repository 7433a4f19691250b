#include "tenon/tune/trial.h"

#include <algorithm>
#include <deque>

#include "tenon/compile/compiler.h"
#include "tenon/tune/measurement.h"

namespace tenon::tuning {
namespace {

// Candidates differ in the order of their sums and, at most, in the algorithm. One term that is
// missing among thousands is above this.
constexpr driver::Tolerance kCandidateTolerance{.relative = 2e-4};

// The first stage finds the likeliest winner. Its luck there would count as merit, so the second
// judges it on new turns.
constexpr size_t kScreeningTurns = 5;
constexpr double kScreeningSeconds = 0.15;
constexpr double kJudgingSeconds = 0.35;
// A challenger whose first runs take so many times the default's is not raced.
constexpr double kHopeless = 2;

std::string trying(size_t candidate) { return fmt::format("trying candidate {}", candidate); }

// The default, the best so far, and the challengers.
std::vector<size_t> field_of(const Trial& trial) {
  std::vector<size_t> field{0};
  if (trial.problem.best != 0) field.push_back(trial.problem.best);
  field.insert(field.end(), trial.challengers.begin(), trial.challengers.end());
  return field;
}

// The child's side of a trial. The contenders share their inputs and outputs but not their weights,
// so by its turn each finds the caches much as a layer of a model does.
class Race {
 public:
  Race(const Workshop& workshop, const Trial& trial, const std::map<size_t, MemoryFile>& artifacts,
       const serve::Announce& announce)
      : workshop_(workshop),
        trial_(trial),
        artifacts_(artifacts),
        problem_(trial.problem),
        announce_(announce),
        sample_(with_bound_dims(problem_.sample)),
        inputs_(complete_inputs(sample_, {}, trial.sizes)),
        result_{.best = problem_.best, .speedup = problem_.entry.speedup} {}

  TrialResult run() {
    // The deadline would end the whole trial, and one candidate may take twice as long as another.
    Seconds to_enter{};
    for (const size_t candidate : field_of(trial_)) {
      const Moment start = Clock::now();
      const bool is_challenger = candidate != 0 && candidate != problem_.best;
      if (is_challenger && start + to_enter + time_to_race() > trial_.deadline) break;
      announce_(trying(candidate));
      if (!build(candidate)) return {.is_posed = false};
      enter(candidate, is_challenger);
      if (is_challenger) result_.measured.push_back(candidate);
      to_enter = std::max(to_enter, 2 * Seconds(Clock::now() - start));
    }
    if (result_.failures.contains(problem_.best)) result_.best = 0;
    if (contenders_.size() > 1) race();
    return result_;
  }

 private:
  struct Contender {
    size_t candidate = 0;
    serve::Session session;
    double first_seconds = 0;
    Turns turns;
  };

  Seconds time_to_race() const {
    const double turn = contenders_[0].first_seconds * static_cast<double>(contenders_.size() + 1);
    return Seconds(kScreeningSeconds + kJudgingSeconds + (turn * (kScreeningTurns + kLeastTurns)));
  }

  // Whether the target took the candidate.
  bool build(size_t candidate) const {
    const MemoryFile& artifact = artifacts_.at(candidate);
    if (artifact.is_written()) return true;
    std::vector<compiler::TuningEntry> records = trial_.records;
    std::erase_if(records, [&](const auto& record) { return record.key == problem_.entry.key; });
    records.push_back({problem_.entry.key, problem_.parameters_of(candidate)});
    compiler::Compiler compiler(workshop_.context, {.records = std::move(records)});
    // The sample is a part of a region, which the passes and the pins have been through.
    driver::Environment& environment = compiler.environment();
    std::vector<std::string>& disabled = environment.settings.disabled_passes;
    for (const driver::PluginPass& pass : environment.passes) disabled.push_back(pass.name);
    std::ranges::copy(builtin_pass_names(), std::back_inserter(disabled));
    environment.settings.pins.clear();
    const compiler::Summary summary =
        compiler.compile({wire::Imported{sample_}, {{problem_.target}}, artifact.path()});
    return std::ranges::count(summary.tuning.value().used, problem_.name) != 0;
  }

  void enter(size_t candidate, bool is_challenger) {
    const serve::Model model(workshop_.context, artifacts_.at(candidate).path(),
                             workshop_.load_options(problem_.target.name));
    Contender contender{candidate, serve::Session(model)};
    if (candidate == 0) {
      expected_ = driver::run_session(contender.session, inputs_);
      buffers_ = contender.session.make_buffers(driver::to_arrays(inputs_));
    }
    if (!passes_check(contender)) {
      if (candidate == 0) fail("{}", result_.failures.at(0));
      return;
    }
    contender.first_seconds = std::min(time(contender), time(contender));
    if (is_challenger && contender.first_seconds > kHopeless * contenders_[0].first_seconds) return;
    contenders_.push_back(std::move(contender));
  }

  bool passes_check(Contender& contender) {
    contender.session.spoil_outputs(buffers_);
    const std::optional<std::string> difference =
        find_difference(sample_.outputs(), expected_,
                        driver::to_tensors(contender.session.run(buffers_)), kCandidateTolerance);
    if (difference) result_.failures[contender.candidate] = "its result is wrong: " + *difference;
    return !difference;
  }

  // Copies to and from the device do not count.
  double time(Contender& contender) {
    double total = 0;
    for (const auto& [place, seconds] : time_steps(buffers_, contender.session)) {
      if (place != Place()) total += seconds;
    }
    return total;
  }

  void measure(size_t least_turns, double seconds) {
    for (Contender& contender : contenders_) contender.turns.clear();
    take_turns(contenders_.size(), least_turns, seconds, [&](size_t number) {
      // Each announcement wakes the parent, which would disturb a short run.
      if (Clock::now() - announced_ > Seconds(0.5)) {
        announce_(fmt::format("timing run {}", runs_));
        announced_ = Clock::now();
      }
      ++runs_;
      contenders_[number].turns.push_back(time(contenders_[number]));
    });
  }

  void race() {
    measure(kScreeningTurns, kScreeningSeconds);
    const Contender& standard = contenders_[0];
    const Contender& holder = *std::ranges::find(contenders_, result_.best, &Contender::candidate);
    Contender& fastest = *std::ranges::max_element(
        contenders_, {}, [&](const Contender& each) { return speedup(holder.turns, each.turns); });
    if (&fastest == &holder) return;

    measure(kLeastTurns, kJudgingSeconds);
    if (!beats(fastest.turns, holder.turns)) return;
    if (&fastest != &standard && !beats(fastest.turns, standard.turns)) return;
    // A fault may show only now and then.
    if (!passes_check(fastest)) return;
    result_.best = fastest.candidate;
    result_.speedup = speedup(standard.turns, fastest.turns);
  }

  const Workshop& workshop_;
  const Trial& trial_;
  const std::map<size_t, MemoryFile>& artifacts_;
  const Problem& problem_;
  const serve::Announce& announce_;
  Graph sample_;
  Inputs inputs_;
  TrialResult result_;
  std::vector<Tensor> expected_;
  serve::Buffers buffers_;
  // The default is the first.
  std::deque<Contender> contenders_;
  size_t runs_ = 0;
  Moment announced_;
};

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialResult, measured, failures, best, speedup, is_posed)

void Trials::prepare_artifacts(const Trial& trial) {
  if (std::exchange(last_problem_, trial.problem.entry.key) != trial.problem.entry.key) {
    artifacts_.clear();
  }
  const std::vector<size_t> field = field_of(trial);
  std::erase_if(artifacts_,
                [&](const auto& each) { return std::ranges::count(field, each.first) == 0; });
  for (const size_t candidate : field) artifacts_.try_emplace(candidate);
}

TrialResult Trials::run(const Trial& trial) {
  // A stage is a build and a few runs of what the model runs at least once.
  constexpr double kUsualRuns = 20;
  prepare_artifacts(trial);
  const Problem& problem = trial.problem;
  const WorkResult work =
      run_in_child(workshop_, {problem.name,
                               [&](const serve::Announce& announce) -> Answer {
                                 return {Json(Race(workshop_, trial, artifacts_, announce).run())};
                               },
                               workshop_.request.timeout + Seconds(kUsualRuns * problem.seconds),
                               trial.deadline});
  if (work.answer) return work.answer->json.get<TrialResult>();

  TrialResult result{.best = problem.best, .speedup = problem.entry.speedup};
  if (!work.failure) return result;
  // The others are left for the next trial. Once the race has begun, any of them may be at fault.
  const std::vector<size_t> field = field_of(trial);
  const auto culprit = std::ranges::find(field, work.last_announcement, trying);
  for (const size_t candidate :
       culprit == field.end() ? trial.challengers : std::vector{*culprit}) {
    result.failures[candidate] = work.failure->what();
  }
  if (result.failures.contains(problem.best)) result.best = 0;
  return result;
}

}  // namespace tenon::tuning
