#include "tenon/sdk/gpu/custom_kernel.h"

#include <fmt/format.h>

#include "tenon/sdk/custom_kernel.h"
#include "tenon/sdk/gpu/legalize.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/math.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {

std::optional<std::string> objection_to_kernel(const Node& node, const Limits& limits) {
  // No driver states its limit, and one that runs on a CPU overflows its stack.
  constexpr int64_t kMostPrivateBytes = int64_t{512} << 10;
  if (!node.kernel->gpu) return objection_to_calls(node);
  loop::Kernel kernel = *node.kernel->gpu;

  std::optional<std::string> lacking;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    const auto* compute = std::get_if<loop::Compute>(&statement);
    if (compute != nullptr && !limits.has_math_library && compute->result.dtype == DType::F64 &&
        can_spell_out(compute->op, DType::F32) && !can_spell_out(compute->op, DType::F64)) {
      lacking = fmt::format("the target has no {} on float64", name_of(compute->op));
    }
  });
  if (lacking) return lacking;
  if (const int64_t bytes = private_bytes(kernel); bytes > kMostPrivateBytes / kernel.threads) {
    return fmt::format(
        "each of a workgroup's {} threads needs {} bytes of its own, and the limit is {} for them "
        "all; compute its stages at loops further in",
        kernel.threads, bytes, kMostPrivateBytes);
  }
  spell_out_conversions(kernel, limits.converts_float16);
  return excess_of(legalize(kernel), limits);
}

void write_custom_kernel(const Job& job) {
  const Node& node = job.subject();
  Workgroups groups(job, node.kernel->gpu ? node.kernel->gpu->threads : 1);
  groups.launch(node.dims("groups"), [&](const Index& group) {
    write_gpu_form(groups.writer, job.group.root, group[0], groups.thread);
  });
}

}  // namespace tenon::sdk::gpu
