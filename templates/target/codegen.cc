// The codegen half: says which nodes the device takes, and compiles each region of them.
#include <tenon/ir/text.h>
#include <tenon/sdk/claims.h>
#include <tenon/sdk/custom_kernel.h>
#include <tenon/sdk/plain_schedule.h>

#include "payload.h"

namespace {

using namespace tenon;

// Why the device cannot compute a node, if it cannot. The next listed target then gets the node,
// and the user is told the reason.
std::optional<std::string> objection(const Node& node) {
  if (node.type.dtype == DType::F64) return "the device computes no float64";
  return sdk::objection_to_calls(node);
}

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  const auto lanes = target.get<int64_t>("lanes");
  if (lanes < 1 || lanes > 1024) fail("my-plugin takes 1 to 1024 lanes, not {}", lanes);

  // Fuses the region, and gives kernels in the loop IR with the steps that launch them.
  sdk::ProgramBuilder builder = sdk::schedule_plainly(region, options, {.lanes = lanes});

  // The simulated device runs the loop IR as it is. For a real one, turn each kernel into its code
  // here: tenon/sdk/printer prints C-like source, and tenon/sdk/external_tool.h runs a compiler.
  std::string code;
  for (const loop::Kernel& kernel : builder.kernels()) code += to_text(kernel) + '\0';

  Program program = std::move(builder).finish(options.dump_ir);
  program.payload = std::string(kPayloadFormat) + code;
  return program;
}

}  // namespace

// A hook's errors are thrown with fail(), and cross the C boundary as messages.
TENON_HOOK(my_plugin_claim) {
  return wire::encode(sdk::claim_each(wire::decode_graph(arguments[1]), objection));
}

TENON_HOOK(my_plugin_build) {
  return wire::encode(build(wire::decode_target(arguments[0]), wire::decode_graph(arguments[1]),
                            wire::decode_build_options(arguments[2])));
}
