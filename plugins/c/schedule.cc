#include "schedule.h"

#include "tenon/sdk/cpu/schedule.h"
#include "tenon/sdk/kernel_writer.h"
#include "tenon/sdk/plain_schedule.h"

namespace tenon::c99 {
namespace {

// One register of AVX2, or two of the 32 that NEON has.
constexpr int64_t kUsualVectorBytes = 32;
// A model with less work may be meant for a microcontroller, where tiles only cost flash and RAM.
constexpr double kLeastFlopsToTile = 5e7;

int64_t default_vector_bytes(const Graph& graph) {
  double flops = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    flops += static_cast<double>(sdk::count_flops(graph, graph[id]).typical());
  }
  return flops < kLeastFlopsToTile ? 0 : kUsualVectorBytes;
}

}  // namespace

sdk::ProgramBuilder schedule(const wire::Target& target, const Graph& graph,
                             wire::BuildOptions options) {
  const auto vector_bytes = target.get<int64_t>("vector-bytes", default_vector_bytes(graph));
  if (vector_bytes == 0) return sdk::schedule_plainly(graph, options);

  // That pass reads bytes as words, which C's rules on aliasing forbid.
  options.disabled_passes.emplace_back("integer-products");
  if (!target.get("winograd", true)) options.disabled_passes.emplace_back("winograd");
  const cpu::Machine machine{.tune_cpu = "c",
                             .vector_bytes = vector_bytes,
                             .vector_registers = vector_bytes == 64 ? 32 : 16,
                             .has_fma = vector_bytes > 16};
  return cpu::schedule(graph, machine, options);
}

}  // namespace tenon::c99
