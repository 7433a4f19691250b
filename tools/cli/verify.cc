#include "tenon/verify/verify.h"

#include <fmt/format.h>

#include "commands.h"
#include "compile_request.h"
#include "context.h"
#include "files.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

std::string verdict_on(const driver::Comparison& output) {
  if (output.mismatches > 0) return describe_difference(output);
  if (output.elements == 0) return "empty";
  return output.nans == output.elements ? "all NaN" : "ok";
}

void print_outputs(const std::vector<driver::Comparison>& outputs) {
  Table table("<>><");
  table.add({"Output", "Worst error", "Allowed", "Result"});
  for (const driver::Comparison& output : outputs) {
    table.add({output.name, fmt::format("{:.3g}", output.error),
               fmt::format("{:.3g}", output.allowed_error), verdict_on(output)});
  }
  table.print();
}

void print_gaps(const driver::Verification& result) {
  std::vector<std::string> gaps;
  for (const driver::Comparison& output : result.outputs) {
    const auto add = [&](int64_t count, const char* why) {
      if (count == 0) return;
      gaps.push_back(fmt::format("{} of {} in '{}': {}", count,
                                 format_count(output.elements, "element"), output.name, why));
    };
    add(output.nans, "NaN in both results");
    add(output.ill_conditioned, "rounding alone moves them past the tolerance");
  }
  if (!result.unreached.empty()) {
    gaps.push_back(fmt::format("{} that these inputs do not reach, such as '{}'",
                               format_count(std::ssize(result.unreached), "node"),
                               *result.unreached.begin()));
  }
  if (result.summary.variants.size() > 1) gaps.emplace_back("the other variants; see --variant");
  for (const std::string& gap : gaps) print_line("Not compared: " + gap);
  if (result.ties > 0) {
    print_line(fmt::format("At a rounding tie, the reference followed the compiled model for {}",
                           format_count(result.ties, "value")));
  }
  if (!gaps.empty() || result.ties > 0) print_line();
}

}  // namespace

void verify_command(const Options& options) {
  require_model(options.file);
  const abi::Context context = open_context(options);
  const UsedFiles used = used_files(options, context);
  const wire::ImportRequest request = request_with_inputs(context, options);
  driver::Tolerance tolerance;
  tolerance.relative = options.relative_tolerance.value_or(tolerance.relative);
  tolerance.absolute = options.absolute_tolerance.value_or(tolerance.absolute);

  const driver::Verification result = driver::verify_model(
      context, request, tolerance, compile_options(options, used), load_options(options.run));
  print_diagnostics(result.summary, options);
  print_lines(compiler::placement_summary(result.summary));
  if (result.summary.variants.size() > 1) print_line(fmt::format("Ran variant {}", result.variant));
  if (options.run.inputs.empty() && !request.samples.empty()) {
    std::string inputs;
    for (const auto& [name, tensor] : request.samples)
      inputs +=
          fmt::format("{} {}: {}", inputs.empty() ? ":" : ",", name, to_string(tensor.type()));
    print_line("Ran on made-up inputs" + inputs);
  }
  print_line();
  print_outputs(result.outputs);
  print_line();
  print_gaps(result);

  if (const driver::Comparison* output = result.only_nans(); output != nullptr && result.passed()) {
    fail(
        "the output '{}' is all NaN on these inputs, so nothing of it was compared; give others "
        "with -i",
        output->name);
  }
  if (result.passed()) return print_line("Every output matches the reference evaluator.");
  if (!result.first_difference) {
    fail(
        "the outputs differ from the reference evaluator's, though no single node does; if the "
        "error is acceptable, raise --rtol or --atol");
  }
  fail("the first node that differs from the reference evaluator is '{}' ({})\n{}",
       result.first_difference->name, result.operation,
       describe_difference(*result.first_difference));
}

}  // namespace tenon::cli
