#include "tenon/compile/missing_functions.h"

#include <algorithm>

#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/rewrite.h"

namespace tenon::compiler {
namespace {

bool takes_alone(const Environment& environment, const Target& target, Value kernel) {
  Graph alone;
  std::vector<Value> operands;
  for (size_t i = 0; i < kernel.node().operands.size(); ++i) {
    operands.push_back(alone.add_input(std::to_string(i), kernel.operand(i).type()));
  }
  alone.add_output("result", clone(alone, kernel.node(), operands).id());
  const abi::Value claims = call_hook(environment, "claim", target, {wire::encode(alone)});
  return !wire::decode_claims(claims).groups.empty();
}

// The definition's vectors are as long as suits the evaluator.
void make_serial(loop::Block& block) {
  for (loop::Statement& statement : block) {
    if (auto* each = std::get_if<loop::For>(&statement)) {
      each->kind = loop::LoopKind::Serial;
      make_serial(each->body);
    } else if (auto* branch = std::get_if<loop::If>(&statement)) {
      make_serial(branch->then);
      make_serial(branch->otherwise);
    }
  }
}

Node unscheduled(Node node) {
  const loop::Kernel& definition = node.kernel->definition;
  loop::Kernel serial = definition;
  make_serial(serial.body);
  loop::Kernel one_thread = serial;
  one_thread.threads = 1;
  for (loop::Buffer& buffer : one_thread.buffers) {
    if (buffer.scope == loop::Scope::Scratch) buffer.scope = loop::Scope::Register;
  }
  node.kernel = std::make_shared<const CustomKernel>(
      CustomKernel{definition, std::move(serial), std::move(one_thread)});
  node.attributes["groups"] = {1};
  return node;
}

}  // namespace

Graph without_missing_functions(const Graph& graph, const Environment& environment,
                                const std::vector<Target>& targets,
                                std::set<std::string>& missing) {
  return rewrite(graph, [&](Value value, NodeId) {
    const std::vector<loop::Call> calls = calls_of(value.node());
    const auto takes = [&](const Target& target) {
      return takes_alone(environment, target, value);
    };
    if (calls.empty() || std::ranges::any_of(targets, takes)) return value;
    for (const loop::Call& call : calls) missing.insert(call.function);
    return value.graph().add(unscheduled(value.node()));
  });
}

}  // namespace tenon::compiler
