#include "tenon/recipe/custom_encoding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tenon/ir/control.h"
#include "tenon/ir/rewrite.h"
#include "tenon/recipe/recipe.h"
#include "tenon/sdk/frontend/operator_hooks.h"

namespace tenon::recipe {
namespace {

constexpr std::string_view kHookPrefix = "encoding.";

std::string hook_of(const std::string& format) { return std::string(kHookPrefix) + format; }

Graph ask_encoder(const driver::Environment& environment, const std::string& format,
                  const Tensor& weights) {
  Graph given;
  const frontend::OperatorUse use{.operands = {{0, given.add_constant(weights)}}};
  Graph answer = without_dead_nodes(
      wire::decode_graph(environment.context.call(hook_of(format), frontend::hook_arguments(use))));
  if (!answer.inputs().empty() || answer.outputs().size() != 1 || has_control_flow(answer) ||
      answer[answer.outputs()[0].node].type != weights.type()) {
    fail("the encoding '{}' must decode constants to one {}, with no loop or branch", format,
         to_string(weights.type()));
  }
  return answer;
}

}  // namespace

void check_format(const driver::Environment& environment, const std::string& format) {
  std::vector<std::string_view> known{kFloat, kFloat16, kInt8, kInt4};
  for (const std::string_view function : environment.functions) {
    if (function.starts_with(kHookPrefix)) known.push_back(function.substr(kHookPrefix.size()));
  }
  if (std::ranges::count(known, format) != 0) return;
  if (environment.unavailable_functions.contains(hook_of(format))) {
    unavailable("cannot use the encoding '{}': {}", format,
                environment.unavailable_functions.at(hook_of(format)));
  }
  fail("there is no format of weights named '{}'; the formats are {}", format,
       fmt::join(known, ", "));
}

// The answer's constants become the operands, and the rest of it the body.
Value encode_by_hook(Graph& graph, const driver::Environment& environment,
                     const std::string& format, const Tensor& weights) {
  const Graph answer = ask_encoder(environment, format, weights);
  Composite encoding{.name = "tenon.decode." + format};
  std::vector<Value> stored;
  std::vector<Value> values(answer.size());
  for (NodeId id = 0; id < answer.size(); ++id) {
    Node node = answer[id];
    node.origin.clear();
    if (node.op == Op::Constant && (node.tensor.size() > 1 || stored.empty())) {
      values[id] = encoding.body.add_input(std::to_string(stored.size()), node.type);
      stored.push_back(graph.add_constant(node.tensor));
      continue;
    }
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    values[id] = clone(encoding.body, node, operands);
  }
  encoding.body.add_output("values", values[answer.outputs()[0].node].id());
  return add_composite(graph, std::move(encoding), stored)[0];
}

}  // namespace tenon::recipe
