#include "tenon/tune/tuner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "tenon/compile/compiler.h"
#include "tenon/tune/search.h"
#include "tenon/tune/trial.h"
#include "tenon/tune/whole_model.h"

namespace tenon::tuning {
namespace {

using compiler::TuningEntry;

constexpr size_t kChallengersInTrial = 6;

std::vector<TuningEntry> read_if_present(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::exists(path, unreadable)) return {};
  return compiler::read_tuning_file(path);
}

std::string spell_out(const wire::Parameters& parameters) {
  std::vector<std::string> words;
  for (const auto& [name, value] : parameters) words.push_back(fmt::format("{}={}", name, value));
  return fmt::to_string(fmt::join(words, " "));
}

size_t tried_count(const Problem& problem) { return std::ranges::count(problem.settled, true) - 1; }

// Each problem gets trials in proportion to its time, over all runs, and the hottest gets the
// first.
double urgency(const Problem& problem) {
  if (problem.is_given_up || tried_count(problem) + 1 == problem.candidates.size()) return -1;
  return problem.seconds / static_cast<double>(kChallengersInTrial + tried_count(problem));
}

bool share_a_node(const Problem& a, const Problem& b) {
  return &a != &b && a.target == b.target &&
         std::ranges::any_of(a.origins, [&](const auto& node) { return b.origins.contains(node); });
}

// In each turn, of the places for which `counts` holds.
Turns total_of(const std::map<Place, Turns>& times,
               const std::function<bool(const Place&)>& counts) {
  Turns total(times.begin()->second.size());
  for (const auto& [place, turns] : times) {
    for (size_t i = 0; counts(place) && i < total.size(); ++i) total[i] += turns[i];
  }
  return total;
}

bool is_posed_at(const Problem& problem, const Place& place) {
  return place.first == problem.target.name && problem.origins.contains(place.second);
}

class Tuner {
 public:
  explicit Tuner(const Workshop& workshop)
      : workshop_(workshop), request_(workshop.request), listener_(workshop.listener) {}

  Result run() {
    const auto variants = compiler::Compiler(workshop_.context, {}).resolve_variants();
    read_files();
    std::optional<Survey> survey = survey_model(workshop_, entries_);
    if (!survey) return {};
    survey_ = std::move(*survey);
    // The file is there afterwards even if nothing is found, and may have grown meanwhile.
    read_files();
    compiler::update_tuning_file(request_.file, entries_);
    for (auto& [name, problems] : survey_.problems) {
      const auto target = std::ranges::find(variants[survey_.variant], name, &driver::Target::name);
      for (wire::TuningProblem& problem : problems) add_problem(*target, std::move(problem));
    }

    // The last check is never left out. It gets up to half of what is left, and may overrun.
    const Moment end = workshop_.start + request_.budget;
    search(end - std::min<Seconds>(Seconds(survey_.seconds_to_compare), (end - Clock::now()) / 2));
    const bool has_records = std::ranges::any_of(problems_, &Problem::best);
    if (has_records && !listener_.is_interrupted()) check_in_model();
    return finish();
  }

 private:
  void read_files() {
    entries_ = read_if_present(request_.file);
    if (!request_.compile.tuning.empty()) {
      for (TuningEntry& entry : compiler::read_tuning_file(request_.compile.tuning)) {
        if (std::ranges::count(entries_, entry.key, &TuningEntry::key) != 0) continue;
        entries_.push_back(std::move(entry));
      }
    }
  }

  // It reads the file again, so that a run for another device or model loses nothing to this one.
  void save(const Problem& problem) {
    compiler::update_tuning_file(request_.file, {problem.entry});
    entries_ = compiler::read_tuning_file(request_.file);
  }

  std::vector<TuningEntry> records() const { return entries_for(survey_, entries_); }

  void add_problem(const driver::Target& target, wire::TuningProblem posed) {
    const TuningEntry::Key key{target.kind, posed.machine, survey_.devices.at(target.name),
                               posed.name};
    auto problem = std::ranges::find(problems_, key, [](const Problem& p) { return p.entry.key; });
    if (problem == problems_.end()) {
      problems_.push_back({std::move(posed), target, {key}});
      problem = std::prev(problems_.end());
      resume(*problem);
    } else {
      problem->origins.merge(posed.origins);
    }
    problem->seconds = 0;
    for (const auto& [place, seconds] : survey_.seconds) {
      if (is_posed_at(*problem, place)) problem->seconds += seconds;
    }
  }

  // What lost with other threads, or to a record that is no longer valid, deserves another try.
  void resume(Problem& problem) {
    TuningEntry& entry = problem.entry;
    const int64_t threads = problem.target.is_on_host() ? survey_.threads : 0;
    const auto saved = std::ranges::find(entries_, entry.key, &TuningEntry::key);
    if (saved != entries_.end()) entry = *saved;
    for (size_t i = 1; entry.parameters && i < problem.candidates.size(); ++i) {
      if (problem.parameters_of(i) == entry.parameters) problem.best = i;
    }
    const bool is_stale = entry.parameters && problem.best == 0;
    if (is_stale || entry.threads != threads) entry.tried.clear();
    entry.threads = threads;
    for (size_t i = 0; i < problem.candidates.size(); ++i) {
      problem.settled.push_back(i == 0 || i == problem.best ||
                                (!entry.tried.empty() && entry.tried.contains(compiler::fingerprint(
                                                             problem.parameters_of(i)))));
    }
    if (!is_stale) return;
    listener_.news(
        fmt::format("{}: dropped a record that the target no longer takes", problem.name));
    set_best(problem, 0, 1);
    save(problem);
  }

  static void settle(Problem& problem, size_t candidate) {
    problem.settled[candidate] = true;
    problem.entry.tried.insert(compiler::fingerprint(problem.parameters_of(candidate)));
  }

  static void set_best(Problem& problem, size_t candidate, double speedup) {
    problem.best = candidate;
    problem.has_new_record = candidate != 0;
    problem.entry.parameters.reset();
    if (candidate != 0) problem.entry.parameters = problem.parameters_of(candidate);
    problem.entry.speedup = speedup;
  }

  void search(Moment deadline) {
    Trials trials(workshop_);
    while (!problems_.empty() && Clock::now() < deadline && !listener_.is_interrupted()) {
      Problem& problem = *std::ranges::max_element(problems_, {}, urgency);
      if (urgency(problem) < 0) break;
      const std::vector<size_t> challengers =
          next_candidates(problem.candidates, problem.best, problem.settled, kChallengersInTrial);
      learn(problem, trials.run({problem, records(), survey_.sizes, challengers, deadline}));
    }
  }

  void learn(Problem& problem, const TrialResult& trial) {
    if (const auto failure = trial.failures.find(0); failure != trial.failures.end()) {
      listener_.warning(fmt::format("cannot tune {}, since its default fails when run alone: {}",
                                    problem.name, failure->second));
    }
    if (!trial.is_posed) {
      problem.is_obsolete = has_relatives(problem);
      if (!problem.is_obsolete) {
        listener_.warning(
            fmt::format("cannot tune {}, since the target {} builds it in another way "
                        "when it stands alone",
                        problem.name, problem.target.name));
      }
    }
    problem.is_given_up = !trial.is_posed || trial.failures.contains(0) ||
                          (trial.measured.empty() && trial.failures.empty());
    if (problem.is_given_up) return;

    const size_t tried_before = tried_count(problem);
    for (const size_t candidate : trial.measured) settle(problem, candidate);
    for (const auto& [candidate, reason] : trial.failures) {
      settle(problem, candidate);
      listener_.warning(fmt::format("{}: left out {}: {}", problem.name,
                                    spell_out(problem.parameters_of(candidate)), reason));
    }
    result_.tried += tried_count(problem) - tried_before;
    const bool has_changed = trial.best != problem.best;
    if (has_changed) set_best(problem, trial.best, trial.speedup);
    save(problem);
    if (!has_changed) return;
    listener_.news(trial.best == 0
                       ? fmt::format("{}: back to the default", problem.name)
                       : fmt::format("{}: {:.2f} times as fast with {}", problem.name,
                                     trial.speedup, spell_out(problem.parameters_of(trial.best))));
    add_consequences(problem);
  }

  bool has_relatives(const Problem& problem) const {
    return std::ranges::any_of(problems_,
                               [&](const Problem& other) { return share_a_node(problem, other); });
  }

  // One choice, such as an algorithm, may decide which others its nodes pose.
  void add_consequences(const Problem& problem) {
    if (!has_relatives(problem)) return;
    for (wire::TuningProblem& posed : survey_sample(workshop_, problem, records())) {
      if (std::ranges::count(problems_, posed.name, &Problem::name) != 0) continue;
      posed.origins = problem.origins;
      add_problem(problem.target, std::move(posed));
    }
  }

  // A sample has no epilogue, and the caches to itself.
  void check_in_model() {
    const std::optional<ModelComparison> models = compare_models(workshop_, survey_, records());
    if (!models) return;
    if (models->fault) withdraw_records(*models->fault);
    std::vector<const Problem*> dropped;
    for (Problem& problem : problems_) {
      if (problem.best == 0) continue;
      const auto counts = [&](const Place& place) { return is_posed_at(problem, place); };
      const Turns untuned = total_of(models->untuned, counts);
      const Turns tuned = total_of(models->tuned, counts);
      // A record of an earlier run may serve other models, and so goes only on good evidence.
      if (problem.has_new_record ? speedup(untuned, tuned) >= 1 : !beats(untuned, tuned)) continue;
      listener_.news(
          fmt::format("{}: back to the default, which is faster in the whole model", problem.name));
      set_best(problem, 0, 1);
      save(problem);
      dropped.push_back(&problem);
    }
    const auto is_dropped = [&](const Place& place) {
      return std::ranges::any_of(dropped, [&](const Problem* p) { return is_posed_at(*p, place); });
    };
    const Turns untuned = total_of(models->untuned, [](const Place&) { return true; });
    Turns tuned = total_of(models->tuned, std::not_fn(is_dropped));
    std::ranges::transform(tuned, total_of(models->untuned, is_dropped), tuned.begin(),
                           std::plus());
    const Seconds before(median(untuned));
    result_.times = {before, before / speedup(untuned, tuned)};
  }

  [[noreturn]] void withdraw_records(const std::string& fault) {
    for (Problem& problem : problems_) {
      if (problem.best == 0) continue;
      problem.entry.tried.erase(compiler::fingerprint(problem.parameters_of(problem.best)));
      set_best(problem, 0, 1);
      save(problem);
    }
    fail("the tuned model failed its check, so its records were taken out of '{}': {}",
         request_.file, fault);
  }

  Result finish() {
    double total = 0;
    for (const auto& [place, seconds] : survey_.seconds) total += seconds;
    for (const Problem& problem : problems_) {
      if (problem.is_obsolete) continue;
      result_.problems.push_back(
          {problem.target.name, problem.name, total > 0 ? problem.seconds / total : 0,
           tried_count(problem), problem.candidates.size() - 1,
           problem.best == 0 ? std::nullopt : std::optional(problem.entry.speedup)});
    }
    std::ranges::sort(result_.problems, std::greater(), &ProblemResult::share);
    result_.summary = survey_.summary;
    return std::move(result_);
  }

  const Workshop& workshop_;
  const Request& request_;
  const Listener& listener_;
  // As the file has them.
  std::vector<TuningEntry> entries_;
  Survey survey_;
  std::deque<Problem> problems_;
  Result result_;
};

}  // namespace

Result tune(const abi::Context& context, const Request& request, const Listener& listener) {
  const Workshop workshop{context, request, listener};
  return Tuner(workshop).run();
}

}  // namespace tenon::tuning
