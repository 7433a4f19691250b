#include "tenon/conformance/model_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "tenon/compile/target_resolver.h"
#include "tenon/conformance/operator_samples.h"
#include "tenon/verify/verify.h"

namespace tenon::conformance {
namespace {

// The target, and then those of the settings for what it leaves.
std::vector<driver::Target> with_fallbacks(const abi::Context& context,
                                           const driver::Target& target) {
  const driver::Environment environment(context);
  std::vector<driver::Target> targets{target};
  try {
    for (driver::Target& other :
         compiler::TargetResolver(environment).resolve(environment.settings.variants.back())) {
      if (other.name == target.name || why_cannot_compile(environment, other)) continue;
      if (other.host == target.host) targets.push_back(std::move(other));
    }
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
  }
  return targets;
}

driver::Tolerance model_tolerance(std::optional<double> relative) {
  return {.relative = relative.value_or(driver::Tolerance().relative)};
}

void require_agreement(const driver::Verification& result) {
  if (result.passed()) return;
  const driver::Comparison& first =
      result.first_difference
          ? *result.first_difference
          : *std::ranges::find_if(result.outputs, &driver::Comparison::mismatches);
  fail("{}: wrong result: {}", first.name, describe_difference(first));
}

size_t nodes_on_first_target(const driver::Verification& result) {
  return result.summary.variants.at(0).targets.at(0).nodes;
}

Outcome unsampled(const OperatorSamples& found) {
  return {Verdict::Skipped,
          fmt::format("it takes none of the kit's operands ({}); give --model a model that uses it",
                      found.refusal)};
}

}  // namespace

Outcome check_model(const abi::Context& context, const driver::Target* target,
                    const wire::ImportRequest& model, std::optional<double> tolerance,
                    const Announce& announce) {
  const driver::Verification result = driver::verify_model(
      context, model, model_tolerance(tolerance),
      {.progress = announce,
       .target = target != nullptr ? to_string(with_fallbacks(context, *target)) : ""});
  require_agreement(result);
  if (const driver::Comparison* empty = result.only_nans()) {
    fail("its output '{}' is all NaN, so nothing was compared; give it inputs", empty->name);
  }
  const size_t nodes = nodes_on_first_target(result);
  if (target == nullptr) return {};
  if (nodes == 0) return {Verdict::Skipped, "the target takes none of its nodes"};
  return {Verdict::Passed, fmt::format("{} node{}", nodes, nodes == 1 ? "" : "s")};
}

Outcome check_definition(const abi::Context& context, const std::string& hook,
                         const Announce& announce) {
  announce("defining the operator");
  const OperatorSamples found = sample_operator(context, hook);
  return found.samples.empty() ? unsampled(found) : Outcome();
}

Outcome check_operator(const Subject& subject, const std::string& hook, const Announce& announce) {
  announce("defining the operator");
  const OperatorSamples found = sample_operator(subject.context, hook);
  if (found.samples.empty()) return unsampled(found);
  Outcome alone = check_samples(subject, found.samples, announce);
  const std::vector<driver::Target> targets = with_fallbacks(subject.context, subject.target);
  if (!subject.can_run || targets.size() == 1) return alone;

  const Sample all = merge(found.samples);
  const driver::Verification result = driver::verify_graph(
      subject.context, {all.graph}, all.inputs, model_tolerance(subject.tolerance),
      {.progress = announce, .target = to_string(targets)});
  require_agreement(result);
  if (alone.verdict == Verdict::Passed || nodes_on_first_target(result) == 0) return alone;
  return {Verdict::Passed, "in part"};
}

}  // namespace tenon::conformance
