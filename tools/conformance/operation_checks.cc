#include "tenon/conformance/operation_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>

#include "tenon/compile/compiler.h"
#include "tenon/conformance/forms.h"
#include "tenon/conformance/guards.h"
#include "tenon/driver/optimize.h"
#include "tenon/driver/straight_lines.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/support/memory_file.h"
#include "tenon/support/read_file.h"
#include "tenon/verify/reference.h"
#include "tenon/verify/run_model.h"

namespace tenon::conformance {
namespace {

using Samples = std::vector<Sample>;

driver::Tolerance tolerance_for(const Subject& subject, const Sample& sample) {
  const Graph& graph = sample.graph;
  const int64_t bytes = size_of(graph[graph.outputs()[0].node].type.dtype);
  const double share = subject.tolerance.value_or(bytes == 8 ? 1e-9 : bytes == 4 ? 1e-4 : 2e-2);
  if (class_of(sample.op) != OpClass::Elementwise) return {.relative = share, .absolute = 0};
  return {.relative = share, .absolute = share};
}

// `actual` starts with the sample's outputs.
std::vector<driver::Comparison> compare_outputs(const Subject& subject, const Sample& sample,
                                                std::span<const Tensor> actual) {
  const driver::Tolerance tolerance = tolerance_for(subject, sample);
  if (class_of(sample.op) == OpClass::Elementwise) {
    const Tensor expected = evaluate(sample.graph, ordered_inputs(sample))[0];
    return {driver::compare(sample.label, expected, actual[0], tolerance)};
  }
  driver::Reference reference(sample.graph, ordered_inputs(sample), tolerance);
  std::vector<driver::Comparison> results;
  for (const Graph::Port& output : sample.graph.outputs()) {
    results.push_back(reference.compare(results.size(), output.name, actual[results.size()]));
  }
  return results;
}

// Runs only the plugin's own passes, and can put guards around the buffers.
class SampleCompiler : public compiler::Compiler {
 public:
  explicit SampleCompiler(const abi::Context& context, std::optional<Guards>* guards = nullptr,
                          bool as_base = false, std::vector<wire::TuningRecord> records = {})
      : Compiler(context, {}), guards_(guards), as_base_(as_base), records_(std::move(records)) {
    driver::Settings& settings = environment().settings;
    settings.pins.clear();
    std::ranges::copy(builtin_pass_names(), std::back_inserter(settings.disabled_passes));
  }

 private:
  void before_build(const driver::Target& /*target*/, wire::BuildOptions& options) override {
    options.records = records_;
  }

  void after_build(const driver::Target& target, driver::BuiltRegion& built) override {
    if (built.program.records.used.size() != records_.size())
      fail("the build hook did not use a record that holds one of its own candidates");
    if (!as_base_) return;
    const Graph& region = built.region.graph;
    const abi::Value arguments = abi::Value::list(
        {wire::encode(target), wire::encode(region), wire::encode(build_options(environment()))});
    built.program = wire::decode_program(
        sdk::gpu::build_on(target.kind, arguments, [](auto&, const auto&) {}), region.symbols());
  }

  void after_link(const Graph& /*graph*/, driver::Variant& variant) override {
    if (guards_ != nullptr) guards_->emplace(variant);
  }

  std::optional<Guards>* guards_;
  bool as_base_;
  std::vector<wire::TuningRecord> records_;
};

// Some samples on their way through a target.
class Trial {
 public:
  // Keeps those that the target claims whole.
  Trial(const Subject& subject, Samples offered, const Announce& announce)
      : subject_(subject), announce_(announce), samples_(std::move(offered)) {
    announce_("claiming");
    for (const auto& [expansion, claims] : solicit(samples_)) {
      for (const auto& [id, reason] : claims.reasons) {
        refuse(expansion.graph[expansion.image[id]].origin, reason);
      }
    }
  }

  Samples& samples() { return samples_; }
  // The code then comes from the hooks that other plugins build on.
  void build_as_base() { as_base_ = true; }
  void build_with(wire::TuningRecord record) { records_.push_back(std::move(record)); }
  std::string artifact() const { return artifact_->path(); }

  // An outcome, if there is nothing to run or no way to.
  std::optional<Outcome> compile(bool is_guarded) {
    announce_("compiling");
    try {
      if (!samples_.empty()) write_artifact(is_guarded);
    } catch (const Error&) {
      if (!refuse_declined()) throw;
      return compile(is_guarded);
    }
    if (samples_.empty()) return Outcome{Verdict::Skipped, "not claimed: " + first_reason_};
    if (!subject_.can_run) return Outcome{Verdict::Unavailable, "compiled, but not run"};
    return std::nullopt;
  }

  serve::Model load() const {
    announce_("loading");
    serve::Model model(subject_.context, artifact());
    announce_("running");
    return model;
  }

  // Throws if anything is wrong. `samples` are those compiled, perhaps with other inputs.
  void check(const Samples& samples, const std::vector<Tensor>& actual) const {
    if (const auto breach =
            guards_ ? guards_->breach(merge(samples).inputs, actual) : std::nullopt) {
      fail("{}", *breach);
    }
    std::vector<std::string> wrong;
    std::span<const Tensor> rest = actual;
    for (const Sample& sample : samples) {
      for (const driver::Comparison& result : compare_outputs(subject_, sample, rest)) {
        if (result.mismatches == 0) continue;
        wrong.push_back(
            fmt::format("{}: wrong result: {}", result.name, describe_difference(result)));
      }
      rest = rest.subspan(sample.graph.outputs().size());
    }
    if (!wrong.empty()) fail("{}", fmt::join(wrong, "\n"));
  }

  Outcome compile_and_run(bool is_guarded = true) {
    if (const std::optional<Outcome> early = compile(is_guarded)) return *early;
    check(samples_, driver::run_model(load(), merge(samples_).inputs));
    return {Verdict::Passed,
            fmt::format("{} sample{}", samples_.size(), samples_.size() == 1 ? "" : "s")};
  }

 private:
  // One for each stretch without control flow.
  std::vector<driver::Offer> solicit(const Samples& samples) const {
    const std::vector targets{subject_.target};
    const Graph graph =
        optimize(merge(samples).graph, targets, pass_options(environment_, targets));
    std::vector<driver::Offer> offers;
    for (const driver::StraightLine& line : driver::straight_lines(graph)) {
      offers.push_back(
          driver::solicit(line.graph, claimant_for(environment_, subject_.target).claim));
    }
    return offers;
  }

  void refuse(const std::string& label, const std::string& reason) {
    if (first_reason_.empty()) first_reason_ = reason;
    std::erase_if(samples_, [&](const Sample& sample) { return sample.label == label; });
  }

  // Builds the samples one at a time. Returns whether the target declined any.
  bool refuse_declined() {
    const Samples tried = samples_;
    for (const Sample& sample : tried) {
      try {
        for (const driver::Offer& offer : solicit({sample})) {
          call_hook(
              environment_, "build", subject_.target,
              {wire::encode(offer.expansion.graph), wire::encode(build_options(environment_))});
        }
      } catch (const Error& error) {
        if (error.status() != TENON_DECLINED) fail("{}: {}", sample.label, error.what());
        refuse(sample.label, error.what());
      }
    }
    return samples_.size() < tried.size();
  }

  void write_artifact(bool is_guarded) {
    SampleCompiler(subject_.context, is_guarded ? &guards_ : nullptr, as_base_, records_)
        .compile({wire::Imported{merge(samples_).graph},
                  {{subject_.target}},
                  artifact_.emplace().path()});
  }

  const Subject& subject_;
  const Announce& announce_;
  driver::Environment environment_ = SampleCompiler(subject_.context).environment();
  Samples samples_;
  std::string first_reason_;
  std::optional<MemoryFile> artifact_;
  std::optional<Guards> guards_;
  bool as_base_ = false;
  std::vector<wire::TuningRecord> records_;
};

Samples every_sample(unsigned seed = 0) {
  Samples samples;
  for (const Form& form : all_forms()) {
    std::ranges::move(samples_of(form, seed), std::back_inserter(samples));
  }
  return samples;
}

void keep_one_of_each_operation(Samples& samples) {
  std::set<Op> seen;
  Samples kept;
  for (Sample& sample : samples) {
    if (seen.insert(sample.op).second) kept.push_back(std::move(sample));
  }
  samples = std::move(kept);
}

// Large enough for a choice of tiles.
Sample product_sample() {
  const auto build = [](Sampler& sampler) {
    const Value left = sampler.input({70, 96});
    return matmul(left, sampler.constant({96, 80}));
  };
  return samples_of({Op::MatMul, "large", build}).front();
}

// Evenly spaced among the operations.
void keep_a_few(Samples& samples) {
  constexpr size_t kFew = 6;
  keep_one_of_each_operation(samples);
  Samples kept;
  for (size_t i = 0; i < samples.size(); i += (samples.size() + kFew - 1) / kFew) {
    kept.push_back(samples[samples.size() - 1 - i]);
  }
  samples = std::move(kept);
}

Samples with_other_inputs(Samples samples, unsigned seed) {
  for (const Form& form : all_forms()) {
    for (Sample& sample : samples) {
      if (form.op != sample.op) continue;
      for (Sample& other : samples_of(form, seed)) {
        if (other.label == sample.label) sample.inputs = std::move(other.inputs);
      }
    }
  }
  return samples;
}

}  // namespace

Outcome check_samples(const Subject& subject, Samples samples, const Announce& announce) {
  return Trial(subject, std::move(samples), announce).compile_and_run();
}

Outcome check_form(const Subject& subject, const Form& form, const Announce& announce) {
  return check_samples(subject, samples_of(form), announce);
}

Outcome check_each_operation_once(const Subject& subject, const Announce& announce) {
  Trial trial(subject, every_sample(), announce);
  keep_one_of_each_operation(trial.samples());
  return trial.compile_and_run();
}

Outcome check_sessions(const Subject& subject, const Announce& announce) {
  constexpr unsigned kSessions = 3;
  constexpr unsigned kRuns = 8;
  Trial trial(subject, every_sample(), announce);
  keep_a_few(trial.samples());
  if (const std::optional<Outcome> early = trial.compile(false)) return *early;
  std::vector<Samples> draws;
  for (unsigned seed = 0; seed < kSessions; ++seed) {
    draws.push_back(with_other_inputs(trial.samples(), seed));
  }
  const serve::Model model = trial.load();
  const auto draw = [&](unsigned lane, unsigned run) -> const Samples& {
    return draws[(lane + run) % kSessions];
  };
  std::deque<serve::Session> sessions;
  std::vector<serve::Session::Lane> lanes;
  for (unsigned lane = 0; lane < kSessions; ++lane) {
    serve::Session& session = sessions.emplace_back(model);
    lanes.push_back({session});
    for (unsigned run = 0; run < kRuns; ++run) {
      const serve::Arrays inputs = driver::to_arrays(merge(draw(lane, run)).inputs);
      lanes.back().buffers.push_back(session.make_buffers(inputs));
    }
  }
  const auto results = serve::Session::run_together(lanes);
  for (unsigned lane = 0; lane < kSessions; ++lane) {
    for (unsigned run = 0; run < kRuns; ++run) {
      trial.check(draw(lane, run), driver::to_tensors(results[lane][run]));
    }
  }
  return {};
}

Outcome check_repeatable(const Subject& subject, const Announce& announce) {
  Trial trial(subject, every_sample(), announce);
  keep_a_few(trial.samples());
  const std::optional<Outcome> early = trial.compile(false);
  if (trial.samples().empty()) return *early;
  const std::string first = read_to_end(trial.artifact());
  trial.compile(false);
  if (read_to_end(trial.artifact()) == first) return {};
  fail("compiling a graph twice gave different bytes; keep times, paths and addresses out of them");
}

Outcome check_as_base(const Subject& subject, const Announce& announce) {
  Trial trial(subject, every_sample(), announce);
  keep_one_of_each_operation(trial.samples());
  trial.build_as_base();
  return trial.compile_and_run();
}

Outcome check_tuning(const Subject& subject, const Announce& announce) {
  Trial trial(subject, {product_sample()}, announce);
  if (trial.samples().empty()) return trial.compile_and_run();
  announce("listing candidates");
  const abi::Value answer =
      SampleCompiler(subject.context).ask_for_candidates(subject.target, trial.samples()[0].graph);
  for (const wire::TuningProblem& problem : wire::decode_tuning_problems(answer)) {
    if (problem.candidates.empty()) fail("the problem '{}' has no candidate", problem.name);
    wire::TuningRecord record{problem.machine, problem.name};
    for (size_t i = 0; i < problem.parameters.size(); ++i)
      record.parameters[problem.parameters[i]] = problem.candidates.back().at(i);
    trial.build_with(std::move(record));
  }
  return trial.compile_and_run();
}

Outcome check_export(const Subject& subject, const Announce& announce) {
  Trial trial(subject, {product_sample()}, announce);
  if (trial.samples().empty()) return trial.compile_and_run();
  announce("exporting");
  const auto files = [&] {
    return compiler::export_sources(SampleCompiler(subject.context).environment(), subject.target,
                                    trial.samples()[0].graph);
  };
  const compiler::ExportedFiles first = files();
  if (first.empty()) fail("the export hook gave no file");
  if (first != files()) fail("exporting a graph twice gave different files");
  return {Verdict::Passed, fmt::format("{} files, not built", first.size())};
}

Outcome check_loop(const Subject& subject, const Announce& announce) {
  Trial trial(subject, {samples_of(form_with_loop()).front()}, announce);
  // A loop swaps buffers, which would take them out of their guards.
  return trial.compile_and_run(false);
}

Outcome check_bad_index(const Subject& subject, const Announce& announce) {
  Trial trial(subject, samples_of(form_with_bad_index()), announce);
  keep_one_of_each_operation(trial.samples());
  if (const std::optional<Outcome> early = trial.compile(false)) return *early;
  const serve::Model model = trial.load();
  try {
    driver::run_model(model, trial.samples()[0].inputs);
  } catch (const Error& error) {
    if (error.status() == TENON_FAILED) return {};
    throw;
  }
  fail("a gather with an index out of range succeeded; the run must fail");
}

}  // namespace tenon::conformance
