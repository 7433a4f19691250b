// The codegen half's hooks.
#include "codegen/assembler.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/gpu/legalize.h"
#include "tenon/sdk/plain_schedule.h"
#include "tenon/sdk/printer/c_kernels.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::vm {
namespace {

Program build(const wire::Target& /*target*/, const Graph& region,
              const wire::BuildOptions& options) {
  sdk::ProgramBuilder builder = sdk::schedule_plainly(region, options, {.lanes = kLanes});
  sdk::c::limit_to_32_bits(builder);
  sdk::PayloadWriter payload(kPayloadFormat);
  payload.number(builder.kernels().size());
  for (loop::Kernel kernel : builder.kernels()) {
    sdk::spell_out_conversions(kernel, false);
    assemble(sdk::gpu::legalize(kernel), kernel.dims).write(payload);
  }
  Program program = std::move(builder).finish(options.dump_ir);
  program.payload = std::move(payload).finish();
  return program;
}

}  // namespace
}  // namespace tenon::vm

TENON_HOOK(vm_claim) {
  const tenon::Graph graph = tenon::wire::decode_graph(arguments[1]);
  return tenon::wire::encode(tenon::sdk::claim_each(
      graph, [&](const tenon::Node& node) { return tenon::sdk::c::objection(graph, node); }));
}

TENON_HOOK(vm_build) { return tenon::sdk::answer_build(arguments, tenon::vm::build); }
