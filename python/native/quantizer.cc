// Finding a recipe from samples.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "context.h"
#include "graph.h"
#include "tenon/quantize/quantizer.h"
#include "values.h"

namespace tenon::python {
namespace {

nb::dict plan_quantization(Context& context, wire::Imported model, size_t sample_count,
                           const nb::callable& read_sample, const nb::callable& progress,
                           const std::string& weights, const nb::bytes& pinned,
                           std::optional<double> max_error, const std::string& ranges,
                           bool prefers_size) {
  quantize::Request request{.weights = weights,
                            .max_error = max_error,
                            .ranges = quantize::parse_range_method(ranges),
                            .prefers_size = prefers_size};
  if (pinned.size() > 0) request.pinned = recipe::read_recipe(pinned.c_str());
  request.progress = [&](std::string_view activity, int64_t done, int64_t total) {
    const WithGil held;
    progress(activity, done, total);
  };
  for (size_t i = 0; i < sample_count; ++i) {
    request.samples.push_back({fmt::format("sample {}", i), [&read_sample, i] {
                                 const WithGil held;
                                 return to_tensors(nb::cast<nb::dict>(read_sample(i)));
                               }});
  }
  const quantize::Plan plan = Interruption().watch([&](const TenonCancellation* cancellation) {
    request.cancellation = cancellation;
    return context.use([&](const abi::Context& runtime) {
      compiler::check_targets(runtime, {.weights = weights});
      return quantize::plan(runtime, model, request);
    });
  });
  nb::dict result;
  result["recipe"] = recipe::to_toml(plan.recipe);
  nb::dict layers;
  for (const recipe::Choice& choice : plan.recipe) layers[choice.layer.c_str()] = choice.describe();
  result["layers"] = layers;
  result["errors"] = plan.errors;
  result["seconds"] = std::pair(plan.before.seconds, plan.after.seconds);
  result["sizes"] = std::pair(plan.before.artifact_bytes, plan.after.artifact_bytes);
  result["warnings"] = plan.warnings;
  return result;
}

}  // namespace

void bind_quantizer(nb::module_& module) {
  module.def("plan_quantization", plan_quantization, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace tenon::python
