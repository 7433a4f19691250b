// Compiles the samples that a target claims, runs them, and compares them with the evaluator.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/conformance/outcome.h"
#include "tenon/conformance/sample.h"
#include "tenon/driver/target.h"

namespace tenon::conformance {

struct Subject {
  abi::Context context;
  driver::Target target;
  // Replaces the tolerance of every float type.
  std::optional<double> tolerance;
  // If not, samples are only compiled.
  bool can_run = true;
};

Outcome check_samples(const Subject& subject, std::vector<Sample> samples,
                      const Announce& announce);

// Every sample of the form.
Outcome check_form(const Subject& subject, const Form& form, const Announce& announce);

// One sample of every operation, all in one program.
Outcome check_each_operation_once(const Subject& subject, const Announce& announce);

// Sessions of one model run at once, each several times and on inputs of its own.
Outcome check_sessions(const Subject& subject, const Announce& announce);

// The same graph gives the same bytes.
Outcome check_repeatable(const Subject& subject, const Announce& announce);

// Another plugin that builds on the target, and changes no template, gets right results.
Outcome check_as_base(const Subject& subject, const Announce& announce);

// The build hook takes the last tuning candidate of a matmul, and the result is right.
Outcome check_tuning(const Subject& subject, const Announce& announce);

// The export hook gives files for a matmul, and the same again. They are not built.
Outcome check_export(const Subject& subject, const Announce& announce);

// Steps can be launched again within one run.
Outcome check_loop(const Subject& subject, const Announce& announce);

// An index out of range fails the run.
Outcome check_bad_index(const Subject& subject, const Announce& announce);

}  // namespace tenon::conformance
