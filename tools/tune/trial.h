// Builds a few candidates of one problem, checks their results, and races them against the best.
#pragma once

#include <map>

#include "tenon/tune/inputs.h"
#include "tenon/tune/problem.h"
#include "tenon/tune/worker.h"

namespace tenon::tuning {

struct Trial {
  const Problem& problem;
  // The records in force, some of which may be for other choices in the same sample.
  std::vector<compiler::TuningEntry> records;
  DimSizes sizes;
  std::vector<size_t> challengers;
  Moment deadline;
};

struct TrialResult {
  // The challengers that had a fair try, which are fewer if time is short.
  std::vector<size_t> measured;
  // Why a candidate is unfit. It may be the best so far, or the default.
  std::map<size_t, std::string> failures;
  // The best from now on, and its gain on the default.
  size_t best = 0;
  double speedup = 1;
  // False if the sample no longer poses the problem, since another record has changed its kernels.
  bool is_posed = true;
};

// Keeps the artifacts of the problem that was tried last, so that a failure costs no other builds.
class Trials {
 public:
  explicit Trials(const Workshop& workshop) : workshop_(workshop) {}

  TrialResult run(const Trial& trial);

 private:
  void prepare_artifacts(const Trial& trial);

  const Workshop& workshop_;
  compiler::TuningEntry::Key last_problem_;
  // By candidate.
  std::map<size_t, MemoryFile> artifacts_;
};

}  // namespace tenon::tuning
