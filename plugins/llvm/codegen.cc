// The codegen half's hooks.
#include <algorithm>

#include "elf_image.h"
#include "emit/bounds_checks.h"
#include "emit/link.h"
#include "emit/object_code.h"
#include "emit/target_machine.h"
#include "payload.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/cpu/custom_kernel.h"
#include "tenon/sdk/cpu/schedule.h"
#include "tenon/sdk/exported_files.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::cpu {

// The files of the folder `web`, by name.
std::map<std::string, std::string> web_scripts();

namespace {

// None for a region that calls nothing, since linked code runs as soon as it is loaded.
std::vector<std::string> files_to_link(const Graph& region, const wire::Target& target) {
  for (NodeId id = 0; id < region.size(); ++id) {
    if (calls_external_function(region[id])) return target.get<std::vector<std::string>>("link");
  }
  return {};
}

void check_for_windows(std::string_view library) {
  const ElfImage image(library);
  if (image.need.empty()) return;
  fail("this code needs {}, which it cannot have on Windows; do without that in the files of -link",
       image.need);
}

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  const Machine machine = describe_machine(target);
  sdk::ProgramBuilder builder = schedule(region, machine, options);
  std::vector<loop::Kernel> kernels = builder.kernels();
  if (target.get<bool>("check-bounds")) {
    std::ranges::transform(kernels, kernels.begin(), with_bounds_checks);
  }
  std::vector<ObjectCode> codes = compile_kernels(kernels, machine, options);

  Program program = std::move(builder).finish(options.dump_ir);
  sdk::PayloadWriter payload(kPayloadFormat);
  payload.number(codes.size());
  const std::string library = link_library(codes, machine, files_to_link(region, target));
  if (is_for_windows(machine)) check_for_windows(library);
  payload.text(library);
  program.payload = std::move(payload).finish();
  program.features = machine.features;
  if (machine.has("sve")) program.features.push_back(sve_length_feature(machine.vector_bytes));
  for (size_t i = 0; options.dump_code && i < codes.size(); ++i) {
    program.code_dumps.emplace_back(fmt::format("{}{}.ll", kKernelPrefix, i),
                                    std::move(codes[i].llvm_ir));
    program.code_dumps.emplace_back(fmt::format("{}{}.s", kKernelPrefix, i),
                                    std::move(codes[i].assembly));
  }
  return program;
}

}  // namespace
}  // namespace tenon::cpu

namespace wire = tenon::wire;

TENON_HOOK(llvm_claim) {
  const wire::Target target = wire::decode_target(arguments[0]);
  // Bad attributes are refused before any work is done.
  tenon::cpu::describe_machine(target);
  const bool links_files = !target.get<std::vector<std::string>>("link").empty();
  return wire::encode(
      tenon::sdk::claim_each(wire::decode_graph(arguments[1]), [&](const tenon::Node& node) {
        return tenon::cpu::objection_to_kernel(node, links_files, tenon::cpu::kKernelPrefix);
      }));
}

TENON_HOOK(llvm_build) { return tenon::sdk::answer_build(arguments, tenon::cpu::build); }

TENON_HOOK(llvm_candidates) {
  return wire::encode(
      tenon::cpu::tuning_problems(wire::decode_graph(arguments[1]),
                                  tenon::cpu::describe_machine(wire::decode_target(arguments[0])),
                                  wire::decode_build_options(arguments[2])));
}

TENON_HOOK(llvm_script) {
  using namespace tenon;
  if (!cpu::is_for_the_web(cpu::describe_machine(wire::decode_target(arguments[0]))))
    throw Error(TENON_DECLINED, "it needs -mtriple=wasm32");
  return sdk::answer_files(cpu::web_scripts(), "tenon-llvm.mjs");
}
