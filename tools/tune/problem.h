// A choice that a model's kernels pose, and where the search for it stands.
#pragma once

#include "tenon/compile/tuning_file.h"
#include "tenon/driver/target.h"

namespace tenon::tuning {

struct Problem : wire::TuningProblem {
  driver::Target target;
  // Its key, and the rest as it stands in the file.
  compiler::TuningEntry entry;
  // What the untuned model spends in the nodes that pose it.
  double seconds = 0;
  // The candidate that the entry's parameters are; 0 if it has none.
  size_t best = 0;
  // For each candidate, whether the entry has it as tried. The default is.
  std::vector<bool> settled;
  // Whether its record is from this run.
  bool has_new_record = false;
  // Whether this run can try no more of it.
  bool is_given_up = false;
  // Whether another choice for its nodes has changed, so that the model no longer poses it.
  bool is_obsolete = false;

  wire::Parameters parameters_of(size_t candidate) const {
    wire::Parameters named;
    for (size_t i = 0; i < parameters.size(); ++i) named[parameters[i]] = candidates[candidate][i];
    return named;
  }
};

}  // namespace tenon::tuning
