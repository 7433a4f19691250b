// The tuner's work on the whole model: before the search, and after it.
#pragma once

#include "tenon/tune/inputs.h"
#include "tenon/tune/measurement.h"
#include "tenon/tune/problem.h"
#include "tenon/tune/worker.h"

namespace tenon::tuning {

// What compiling and running the untuned model shows.
struct Survey {
  // Of its report, only the warnings and the timings.
  compiler::Summary summary;
  size_t variant = 0;
  int64_t threads = 0;
  // By the target's name.
  std::map<std::string, std::string> devices;
  DimSizes sizes;
  std::map<Place, double> seconds;
  // How long it would take to compile the model again, and to compare the two.
  double seconds_to_compare = 0;
  // By the target's name, a list for each region.
  std::vector<std::pair<std::string, std::vector<wire::TuningProblem>>> problems;
};

// Of the entries, those that were measured on one of the survey's devices.
std::vector<compiler::TuningEntry> entries_for(const Survey& survey,
                                               std::vector<compiler::TuningEntry> entries);

// The problems are those that the model poses once `entries` are applied. Nothing if interrupted.
std::optional<Survey> survey_model(const Workshop& workshop,
                                   const std::vector<compiler::TuningEntry>& entries);

// Those that a problem's sample poses under `records`.
std::vector<wire::TuningProblem> survey_sample(const Workshop& workshop, const Problem& problem,
                                               const std::vector<compiler::TuningEntry>& records);

struct ModelComparison {
  // Between the outputs; or how the tuned model failed.
  std::optional<std::string> fault;
  std::map<Place, Turns> untuned;
  std::map<Place, Turns> tuned;
};

// Runs the surveyed model and a tuned one in turns. Nothing if interrupted.
std::optional<ModelComparison> compare_models(const Workshop& workshop, const Survey& survey,
                                              const std::vector<compiler::TuningEntry>& records);

}  // namespace tenon::tuning
