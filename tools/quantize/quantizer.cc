#include "tenon/quantize/quantizer.h"

#include <algorithm>
#include <cmath>

#include "tenon/abi/cancellation.h"
#include "tenon/quantize/accuracy.h"
#include "tenon/quantize/speed.h"
#include "tenon/recipe/rewriter.h"

namespace tenon::quantize {
namespace {

using recipe::Choice;
using recipe::Recipe;

class Quantizer {
 public:
  explicit Quantizer(const Workbench& bench)
      : bench_(bench),
        request_(bench.request),
        // Each is what its layer becomes once it has no option left.
        floats_(recipe::complete(bench.graph, bench.layers, request_.pinned,
                                 std::string(recipe::kFloat), bench.environment)),
        options_(calibrate(bench)),
        is_pinned_(options_.size()) {
    for (size_t i = 0; i < options_.size(); ++i) {
      is_pinned_[i] = std::ranges::count(request_.pinned, floats_[i].layer, &Choice::layer) != 0;
      if (is_pinned_[i]) {
        options_[i] = {floats_[i]};
      } else if (options_[i].empty()) {
        floats_[i].reason = "its input is not finite";
      }
      std::erase_if(options_[i], [](const Choice& choice) { return choice.is_float(); });
    }
  }

  Plan run() {
    request_.progress("compiling in float", 0, 0);
    Trial exact = bench_.build(bench_.graph);
    const bool can_time = bench_.stand_in().empty();
    if (can_time && request_.weights.empty() && !request_.prefers_size) drop_slower_layers(exact);

    const Judge judge(bench_, exact);
    request_.progress("compiling to measure errors", 0, 0);
    Retreat retreat(bench_, judge, options_, is_pinned_);
    const double limit =
        request_.max_error.value_or(request_.weights.empty() ? kDefaultMaxError : INFINITY);
    request_.progress("meeting the limit on the error", 0, 0);
    // Other fusions round a little differently, so the real model may need a few more steps.
    for (size_t steps = retreat.steps_for(limit), more = 1;; more *= 2) {
      Plan plan{recipe_at(retreat.positions_after(steps)), bench_.samples.size() - judge.samples(),
                judge.samples()};
      Trial quantized = build(plan.recipe);
      const std::vector<double> errors = judge.errors(quantized, judge.samples());
      if (judge.worst(errors) > limit && steps < retreat.steps()) {
        steps = std::min(steps + more, retreat.steps());
        continue;
      }
      for (size_t i = 0; i < errors.size(); ++i)
        plan.errors.emplace_back(bench_.graph.outputs()[i].name, errors[i]);
      plan.before.artifact_bytes = exact.artifact_bytes;
      plan.after.artifact_bytes = quantized.artifact_bytes;
      if (can_time) {
        request_.progress("timing", 0, 0);
        std::tie(plan.before.seconds, plan.after.seconds) =
            std::tuple_cat(time_both(bench_, exact, quantized));
      }
      add_warnings(plan, judge.worst(errors), limit);
      return plan;
    }
  }

 private:
  Trial build(const Recipe& choices) const {
    return bench_.build(recipe::apply(bench_.graph, bench_.layers, choices, bench_.environment));
  }

  Recipe recipe_at(const std::vector<size_t>& positions) const {
    Recipe choices = floats_;
    for (size_t i = 0; i < choices.size(); ++i) {
      const std::vector<Choice>& own = options_[i];
      if (positions[i] < own.size()) choices[i] = own[positions[i]];
      if (positions[i] == 0) continue;
      const Choice& last = own[positions[i] - 1];
      choices[i].reason =
          fmt::format("as {}{} its error is {:.2g}", last.describe(),
                      last.shares_input ? ", sharing its input," : "", last.error.value_or(0));
      if (choices[i].is_float()) choices[i].error = last.error;
    }
    return choices;
  }

  void drop_slower_layers(Trial& exact) {
    request_.progress("timing each layer", 0, 0);
    Trial quantized = build(recipe_at(std::vector<size_t>(options_.size())));
    const std::vector<bool> is_slower = find_slower_layers(bench_, exact, quantized);
    for (size_t i = 0; i < options_.size(); ++i) {
      if (!is_slower[i] || is_pinned_[i]) continue;
      options_[i].clear();
      floats_[i].reason = "as int8 it is slower";
    }
  }

  void add_warnings(Plan& plan, double error, double limit) const {
    if (bench_.samples.size() < Samples::kFewestAdvised) {
      plan.warnings.push_back(fmt::format(
          "{} samples are too few to show the usual inputs, so other inputs may fare worse; give "
          "{} or more",
          bench_.samples.size(), Samples::kFewestAdvised));
    }
    if (!bench_.stand_in().empty()) {
      plan.warnings.push_back(fmt::format(
          "the targets do not run here, so errors and sizes are those on {}, and no speed is "
          "measured",
          bench_.stand_in()));
    }
    if (error > limit) {
      plan.warnings.push_back(fmt::format(
          "the error is {:.2g}, over the limit of {:.2g}, with every layer in float that may be",
          error, limit));
    } else if (std::ranges::all_of(plan.recipe, &Choice::is_float)) {
      plan.warnings.emplace_back(
          "no layer was worth quantising; allow a greater error, make size the goal, or quantise "
          "only the weights");
    }
  }

  const Workbench& bench_;
  const Request& request_;
  Recipe floats_;
  Options options_;
  std::vector<bool> is_pinned_;
};

}  // namespace

Plan plan(const abi::Context& context, const wire::Imported& model, const Request& request) {
  return cancellable(request.cancellation, [&] {
    const Workbench bench(context, model, request);
    return Quantizer(bench).run();
  });
}

}  // namespace tenon::quantize
