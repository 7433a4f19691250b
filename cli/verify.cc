#include "tenon/driver/verify.h"

#include <fmt/format.h>

#include "commands.h"
#include "compile_request.h"
#include "compiler.h"
#include "context.h"
#include "files.h"
#include "inputs.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

// With every bounded dim at its largest.
NamedArrays make_up_inputs(const abi::Context& context, const Options& options) {
  const Graph graph = driver::import_model(context, import_request(options)).graph;
  NamedArrays inputs;
  for (const Graph::Port& port : graph.inputs()) {
    const TensorType& type = graph[port.node].type;
    Ints shape;
    const auto largest = [](const Symbol& symbol) { return Dim(symbol.range.max); };
    for (const Dim& dim : type.shape) shape.push_back(dim.substitute(largest).constant());
    inputs.push_back({port.name, make_up_input(type.dtype, std::move(shape), inputs.size())});
  }
  return inputs;
}

void print_outputs(const std::vector<driver::Comparison>& outputs) {
  Table table("<>><");
  table.add({"Output", "Largest error", "Allowed", "Result"});
  for (const driver::Comparison& output : outputs) {
    table.add({output.name, fmt::format("{:.3g}", output.largest_error),
               fmt::format("{:.3g}", output.allowed_error),
               output.mismatches == 0 ? "ok" : describe_difference(output)});
  }
  table.print();
}

}  // namespace

void verify_command(const Options& options) {
  require_model(options.file);
  const abi::Context context = open_context(options);
  const NamedArrays inputs = options.run.inputs.empty() ? make_up_inputs(context, options)
                                                        : load_model_inputs(context, options);
  driver::Tolerance tolerance;
  tolerance.relative = options.relative_tolerance.value_or(tolerance.relative);
  tolerance.absolute = options.absolute_tolerance.value_or(tolerance.absolute);

  const driver::Verification result =
      driver::verify_model(context, import_request(options, inputs), tolerance,
                           compile_options(options), load_options(options.run));
  print_diagnostics(result.report, options);
  print_lines(driver::placement_summary(result.report));
  if (result.report.variants.size() > 1) print_line(fmt::format("Ran variant {}", result.variant));
  if (options.run.inputs.empty() && !inputs.empty()) print_line("Ran on made-up inputs");
  print_line();
  print_outputs(result.outputs);
  print_line();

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
