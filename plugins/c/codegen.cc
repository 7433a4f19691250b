// The codegen half's hooks.
#include <algorithm>

#include "kernels.h"
#include "payload.h"
#include "standalone.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/custom_kernel.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::c99 {
namespace {

// Fields: the function's name, and its cases.
constexpr std::string_view kDispatcher = R"(
typedef struct {{ void* memory; uint64_t offset; uint64_t bytes; }} Slice;
#define BUFFER(i) ((void*)((char*)buffers[i].memory + buffers[i].offset))
#define SCRATCH(offset) ((void*)((char*)scratch + offset))

uint32_t {}(uint32_t entry, const Slice* buffers, const int64_t* dims, void* scratch,
                const int64_t* tasks) {{
  uint32_t fault = 0;
  switch (entry) {{
{}  }}
  return fault;
}}
)";

// Legal kernels count in 32 bits.
std::optional<std::string> objection(const Graph& graph, const Node& node) {
  std::vector<const Node*> touched{&node};
  for (const NodeId operand : node.operands) touched.push_back(&graph[operand]);
  for (const Node* tensor : touched) {
    if (element_count(tensor->type.shape).most() <= sdk::gpu::kMaxIndex) continue;
    return fmt::format("{} can have more than {} elements", to_string(tensor->type),
                       sdk::gpu::kMaxIndex);
  }
  return sdk::objection_to_calls(node);
}

std::string prefix_of(const wire::Target& target) {
  auto prefix = target.get<std::string>("prefix");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto continues = [&](char c) { return is_letter(c) || c == '_' || (c >= '0' && c <= '9'); };
  if (prefix.empty() || !is_letter(prefix[0]) || !std::ranges::all_of(prefix, continues)) {
    fail("the prefix '{}' is no C identifier; give a letter, then letters, digits and _", prefix);
  }
  return prefix;
}

Kernels::Arguments arguments_of_launch(const Kernels& kernels, size_t entry) {
  Kernels::Arguments arguments{.tasks = "tasks"};
  for (size_t i = 0, count = kernels.parameter_dtypes(entry).size(); i < count; ++i) {
    arguments.buffers.push_back(fmt::format("BUFFER({})", i));
  }
  for (const Kernels::Scratch& block : kernels.scratch(entry)) {
    arguments.scratch.push_back(fmt::format("SCRATCH({})", block.offset));
  }
  for (size_t i = 0; i < kernels.dim_count(entry); ++i) {
    arguments.dims.push_back(fmt::format("(int32_t)dims[{}]", i));
  }
  return arguments;
}

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  Kernels kernels(target, region, options);
  std::string cases;
  for (size_t entry = 0; entry < kernels.size(); ++entry) {
    cases += fmt::format("    case {}: {} break;\n", entry,
                         kernels.call(entry, arguments_of_launch(kernels, entry)));
  }
  Program& program = kernels.program;
  program.payload = std::string(kPayloadFormat) + kernels.definitions() +
                    fmt::format(kDispatcher, kLaunchFunction, cases);
  if (options.dump_code) program.code_dumps.emplace_back("kernels.c", program.payload);
  return std::move(program);
}

}  // namespace
}  // namespace tenon::c99

namespace wire = tenon::wire;

TENON_HOOK(c_claim) {
  // A bad attribute is refused before any work is done.
  tenon::c99::prefix_of(wire::decode_target(arguments[0]));
  const tenon::Graph graph = wire::decode_graph(arguments[1]);
  return wire::encode(tenon::sdk::claim_each(
      graph, [&](const tenon::Node& node) { return tenon::c99::objection(graph, node); }));
}

TENON_HOOK(c_build) { return tenon::sdk::answer_build(arguments, tenon::c99::build); }

TENON_HOOK(c_export) {
  using tenon::abi::Value;
  const wire::Target target = wire::decode_target(arguments[0]);
  const std::string prefix = tenon::c99::prefix_of(target);
  auto [header, source] = tenon::c99::write_standalone(
      target, wire::decode_graph(arguments[1]), prefix, wire::decode_build_options(arguments[2]));
  return Value::list({Value::list({Value::text(prefix + ".c"), Value::text(std::move(source))}),
                      Value::list({Value::text(prefix + ".h"), Value::text(std::move(header))})});
}
