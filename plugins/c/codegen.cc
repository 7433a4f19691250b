// The codegen half's hooks.
#include "payload.h"
#include "schedule.h"
#include "standalone.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/exported_files.h"
#include "tenon/sdk/printer/c_model.h"

namespace tenon::c99 {
namespace {

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  sdk::c::Kernels kernels(schedule(target, region, options), options);
  Program& program = kernels.program;
  program.payload = std::string(kPayloadFormat) + source_of(kernels) + kernels.launcher();
  if (options.dump_code) program.code_dumps.emplace_back("kernels.c", program.payload);
  return std::move(program);
}

}  // namespace
}  // namespace tenon::c99

namespace wire = tenon::wire;

TENON_HOOK(c_claim) {
  // A bad attribute is refused before any work is done.
  tenon::sdk::c::prefix_of(wire::decode_target(arguments[0]));
  const tenon::Graph graph = wire::decode_graph(arguments[1]);
  return wire::encode(tenon::sdk::claim_each(
      graph, [&](const tenon::Node& node) { return tenon::sdk::c::objection(graph, node); }));
}

TENON_HOOK(c_build) { return tenon::sdk::answer_build(arguments, tenon::c99::build); }

TENON_HOOK(c_export) {
  const wire::Target target = wire::decode_target(arguments[0]);
  const std::string prefix = tenon::sdk::c::prefix_of(target);
  auto [header, source] = tenon::c99::write_standalone(
      target, wire::decode_graph(arguments[1]), prefix, wire::decode_build_options(arguments[2]));
  std::map<std::string, std::string> files;
  files[prefix + ".c"] = std::move(source);
  files[prefix + ".h"] = std::move(header);
  return tenon::sdk::answer_files(std::move(files));
}
