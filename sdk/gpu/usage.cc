#include "tenon/sdk/gpu/usage.h"

#include <fmt/format.h>

#include <algorithm>

#include "tenon/sdk/gpu/legal_arithmetic.h"

namespace tenon::sdk::gpu {
namespace {

template <typename Kind>
bool holds_statement(const loop::Kernel& kernel) {
  bool found = false;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    found |= std::holds_alternative<Kind>(statement);
  });
  return found;
}

int64_t loop_iterations(const loop::Block& block) {
  // Counting stops here, past every limit and short of an overflow.
  constexpr int64_t kCountless = 4 * kUnlimited;
  int64_t total = 0;
  for (const loop::Statement& statement : block) {
    if (const auto* loop = std::get_if<loop::For>(&statement)) {
      const int64_t each = loop_iterations(loop->body) + 1;
      total += (std::min(loop->extent.bounds().max, (kCountless / each) + 1) * each) + 1;
    } else if (const auto* branch = std::get_if<loop::If>(&statement)) {
      // Threads in lockstep go through both.
      total += loop_iterations(branch->then) + loop_iterations(branch->otherwise);
    }
    total = std::min(total, kCountless);
  }
  return total;
}

// A loop whose extent no dims bound is countless.
Dim loop_iterations_by_dims(const loop::Block& block) {
  const auto is_dim = [](const Symbol& symbol) { return symbol.serial == 0; };
  Dim total;
  for (const loop::Statement& statement : block) {
    if (const auto* loop = std::get_if<loop::For>(&statement)) {
      const Dim extent = std::ranges::all_of(loop->extent.symbols(), is_dim)
                             ? loop->extent
                             : std::min(loop->extent.bounds().max, kMaxOpenSize);
      total = total + extent * (loop_iterations_by_dims(loop->body) + 1) + 1;
    } else if (const auto* branch = std::get_if<loop::If>(&statement)) {
      total = total + loop_iterations_by_dims(branch->then) +
              loop_iterations_by_dims(branch->otherwise);
    }
  }
  return total;
}

std::optional<std::string> excess_of(int64_t used, int64_t limit, std::string_view what) {
  if (used <= limit) return std::nullopt;
  return fmt::format("it needs {} {}, and the limit is {}", used, what, limit);
}

}  // namespace

int64_t loop_iterations(const loop::Kernel& kernel) { return loop_iterations(kernel.body); }

Dim loop_iterations_by_dims(const loop::Kernel& kernel) {
  return loop_iterations_by_dims(kernel.body);
}

bool has_open_dims(const loop::Kernel& kernel) {
  return std::ranges::any_of(kernel.dims, [](const Symbol& dim) { return dim.typical > 0; }) ||
         std::ranges::any_of(kernel.buffers, &Dim::is_open, &loop::Buffer::size);
}

int64_t shared_bytes(const loop::Kernel& kernel) {
  int64_t total = 0;
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.scope != loop::Scope::Shared) continue;
    total += buffer.size.constant() * size_of(buffer.dtype);
  }
  return total;
}

int64_t aligned_bytes(const loop::Buffer& buffer) {
  constexpr int64_t kAlignment = 16;
  return ceil_div(buffer.size * size_of(buffer.dtype), kAlignment).constant() * kAlignment;
}

bool has_fault_flag(const loop::Kernel& kernel) { return holds_statement<loop::Require>(kernel); }
bool has_shuffles(const loop::Kernel& kernel) { return holds_statement<loop::Shuffle>(kernel); }

bool relies_on_subgroups(const loop::Kernel& kernel) {
  bool found = has_shuffles(kernel);
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    const auto* call = std::get_if<loop::Intrinsic>(&statement);
    found |= call != nullptr && call->threads > 1;
  });
  return found;
}

bool divides_or_takes_roots(const loop::Kernel& kernel, DType dtype) {
  bool found = false;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    const auto* compute = std::get_if<loop::Compute>(&statement);
    found |= compute != nullptr && compute->result.dtype == dtype &&
             (compute->op == Op::Div || compute->op == Op::Sqrt);
  });
  return found;
}

std::set<DType> dtypes_of(const loop::Kernel& kernel) {
  std::set<DType> dtypes;
  for (const loop::Buffer& buffer : kernel.buffers) dtypes.insert(buffer.dtype);
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    std::visit(
        [&](const auto& kind) {
          if constexpr (requires { kind.result; }) dtypes.insert(kind.result.dtype);
        },
        statement);
  });
  return dtypes;
}

bool uses(const std::vector<loop::Kernel>& kernels, DType dtype) {
  return std::ranges::any_of(
      kernels, [&](const loop::Kernel& kernel) { return dtypes_of(kernel).contains(dtype); });
}

bool calls(std::span<const loop::Kernel> kernels, std::string_view intrinsic) {
  bool found = false;
  for (const loop::Kernel& kernel : kernels) {
    loop::for_each_statement(kernel.body, [&](const loop::Statement& statement) {
      const auto* call = std::get_if<loop::Intrinsic>(&statement);
      found |= call != nullptr && call->name == intrinsic;
    });
  }
  return found;
}

std::optional<std::string> excess_of(DType dtype, const Limits& limits) {
  const auto missing = limits.missing_dtypes.find(memory_dtype(dtype));
  if (missing == limits.missing_dtypes.end()) return std::nullopt;
  return fmt::format("it needs {}, which the target lacks; {}", info(dtype).numpy_name,
                     missing->second);
}

std::optional<std::string> excess_of(const TensorType& type, const Limits& limits) {
  if (auto lacking = excess_of(type.dtype, limits)) return lacking;
  if (is_open(type.shape)) return std::nullopt;
  return excess_of(type.bytes().bounds().max, limits.max_buffer_bytes,
                   "bytes in one buffer, for " + to_string(type));
}

std::optional<std::string> excess_of(const loop::Kernel& kernel, const Limits& limits) {
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (!buffer.is_parameter()) continue;
    if (auto excess = excess_of(TensorType{buffer.dtype, {buffer.size}}, limits)) return excess;
  }
  for (const DType dtype : dtypes_of(kernel)) {
    if (auto lacking = excess_of(dtype, limits); lacking && dtype != DType::Bool) return lacking;
  }
  const int64_t buffers = std::ranges::count_if(kernel.buffers, &loop::Buffer::is_parameter) +
                          (has_fault_flag(kernel) ? 1 : 0);
  for (const auto& excess : {
           excess_of(kernel.threads, limits.max_threads, "threads in a workgroup"),
           excess_of(shared_bytes(kernel), limits.max_shared_bytes, "bytes of shared memory"),
           excess_of(buffers, limits.max_buffers, "buffers"),
           excess_of(has_open_dims(kernel) ? 0 : loop_iterations(kernel),
                     limits.max_loop_iterations, "loop iterations in one thread"),
       }) {
    if (excess) return excess;
  }
  return std::nullopt;
}

}  // namespace tenon::sdk::gpu
