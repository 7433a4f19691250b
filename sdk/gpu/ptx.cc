#include "tenon/sdk/gpu/ptx.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/usage.h"

namespace tenon::sdk::ptx {
namespace {

constexpr int64_t kStaticSharedBytes = int64_t{48} << 10;
// The first with dp4a.
constexpr int kDotProductCapability = 61;

// By the programming guide's table of compute capabilities.
int64_t unit_shared_bytes(int capability) {
  if (capability < 80) return int64_t{64} << 10;
  if (capability == 80 || capability == 87) return int64_t{164} << 10;
  return int64_t{capability >= 90 && capability < 120 ? 228 : 100} << 10;
}

// The layouts are the PTX manual's for mma.m16n8k16, which in words are also those of mma.m16n8k8
// on TF32 and of mma.m16n8k32 on bytes.
gpu::MatrixUnit tensor_cores(bool uses_tf32) {
  gpu::MatrixUnit unit{
      .factors = {DType::F16, DType::BF16, DType::I32},
      .left = {.by_thread = {{4, 0, 1}, {8, 1, 0}}, .by_register = {{2, 8, 0}, {2, 0, 4}}},
      .right = {.by_thread = {{4, 0, 1}, {8, 1, 0}}, .by_register = {{2, 0, 4}}},
      .sums = {.by_thread = {{4, 0, 2}, {8, 1, 0}}, .by_register = {{2, 0, 1}, {2, 8, 0}}},
      .loads_blocks = true};
  if (uses_tf32) unit.factors.push_back(DType::F32);
  return unit;
}

}  // namespace

gpu::Limits limits_of(const wire::Target& target) {
  gpu::Limits limits = gpu::limits_of(target);
  limits.max_shared_bytes = kStaticSharedBytes;
  limits.max_grid = {gpu::kMaxIndex, 65535, 65535};
  limits.max_buffers = 64;
  limits.max_threads = 512;
  limits.subgroup_size = 32;
  limits.converts_float16 = true;
  limits.max_vector_elements = 8;
  return limits;
}

gpu::Limits limits_of(const wire::Target& target, const std::set<int>& capabilities,
                      int multiprocessors) {
  gpu::Limits limits = limits_of(target);
  const int oldest = *capabilities.begin();
  limits.dots_bytes = oldest >= kDotProductCapability;
  limits.dots_bits = true;
  limits.unit_shared_bytes = unit_shared_bytes(oldest);
  if (oldest >= kTensorCoreCapability) {
    // What sm_86, sm_89 and sm_120 allow. PTX for any earlier one must run there too.
    limits.max_shared_bytes = int64_t{99} << 10;
    limits.copies_asynchronously = true;
    limits.matrix_unit = tensor_cores(target.get<bool>("tf32"));
  } else if (target.get<bool>("tf32")) {
    fail("the target {} has tf32, which sm_{} lacks; turn it off, or compile for sm_80 or later",
         target.name, oldest);
  }
  limits.architecture = fmt::format("sm_{}", fmt::join(capabilities, ",sm_"));
  if (!target.attributes.contains("compute-units")) limits.compute_units = multiprocessors;
  return limits;
}

int64_t dynamic_shared_bytes(const loop::Kernel& kernel) {
  int64_t bytes = 0;
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.scope == loop::Scope::Shared) bytes += gpu::aligned_bytes(buffer);
  }
  return bytes > kStaticSharedBytes ? bytes : 0;
}

}  // namespace tenon::sdk::ptx
