// The codegen half's hooks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "codegen/code_objects.h"
#include "codegen/hip.h"
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/signature.h"

namespace tenon::rocm {
namespace {

using sdk::gpu::Limits;

std::set<std::string> chips_of(const wire::Target& target) {
  const auto chips = target.get<std::vector<std::string>>("arch");
  if (chips.empty()) fail("the attribute 'arch' of target {} names no chip", target.name);
  for (const std::string& chip : chips) {
    if (chip.starts_with("gfx") && chip.size() >= 6 &&
        chip.find_first_not_of("0123456789abcdef", 3) == std::string::npos) {
      continue;
    }
    fail("the attribute 'arch' of target {} takes chips such as gfx90a, not '{}'", target.name,
         chip);
  }
  return {chips.begin(), chips.end()};
}

// From gfx1000 on, HIP's wavefronts have 32 threads.
int64_t wavefront_size(const std::string& chip) { return chip.size() > 6 ? 32 : 64; }

Limits limits_of(const wire::Target& target) {
  Limits limits = sdk::gpu::limits_of(target);
  limits.max_shared_bytes = int64_t{64} << 10;
  // HIP counts the threads along an axis in 32 bits.
  limits.max_grid[0] = UINT32_MAX / limits.max_threads;
  limits.max_buffers = 64;
  limits.subgroup_size = wavefront_size(std::ranges::min(chips_of(target), {}, wavefront_size));
  limits.architecture = fmt::to_string(fmt::join(chips_of(target), ","));
  // AMD's is bitcode that comes with ROCm, which compiling must not need.
  limits.has_math_library = false;
  limits.converts_float16 = limits.dots_bytes = limits.dots_bits = true;
  limits.max_vector_elements = 8;
  limits.matrix_unit = matrix_cores_of(chips_of(target)).unit;
  return limits;
}

Program emit(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  const std::set<std::string> chips = chips_of(target);
  std::string source = print_hip(kernels, matrix_cores_of(chips));
  std::map<std::string, std::string> code_objects;
  if (!kernels.empty()) {
    for (const std::string& chip : chips) {
      code_objects[chip] = compile_code_object(source, chip);
    }
  }
  sdk::KernelImages payload;
  for (const loop::Kernel& kernel : kernels) {
    payload.kernels.push_back(sdk::gpu::signature_of(kernel));
  }
  payload.images.push_back({fmt::to_string(fmt::join(chips, ", ")), bundle(code_objects)});

  Program program;
  program.payload = payload.encode();
  if (options.dump_code) {
    program.code_dumps.emplace_back("kernels.hip", std::move(source));
    for (auto& [chip, code] : code_objects) {
      program.code_dumps.emplace_back(chip + ".hsaco", std::move(code));
    }
  }
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::rocm

TENON_HOOK(rocm_claim) {
  tenon::rocm::require_compiler();
  return tenon::rocm::kBackEnd.answer_claim(arguments);
}

TENON_HOOK(rocm_build) { return tenon::rocm::kBackEnd.answer_build(arguments); }
TENON_HOOK(rocm_candidates) { return tenon::rocm::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(rocm_limits) { return tenon::rocm::kBackEnd.answer_limits(arguments); }
TENON_HOOK(rocm_emit) { return tenon::rocm::kBackEnd.answer_emit(arguments); }
