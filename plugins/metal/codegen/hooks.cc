// The codegen half's hooks. Metal compiles the source when a model is loaded.
#include "bindings.h"
#include "codegen/msl.h"
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/signature.h"

namespace tenon::metal {
namespace {

sdk::gpu::Limits limits_of(const wire::Target& target) {
  sdk::gpu::Limits limits = sdk::gpu::limits_of(target);
  limits.max_shared_bytes = int64_t{32} << 10;
  limits.max_buffers = kDimsSlot;
  limits.subgroup_size = kSimdWidth;
  limits.max_registers = 128;
  limits.matrix_unit = {.factors = {DType::F16}, .opaque = {kSimdWidth, 8, 8, 8}};
  limits.converts_float16 = limits.dots_bits = true;
  limits.missing_dtypes[DType::F64] = "Metal has none, so list a second target such as llvm";
  // Metal's has no erf.
  limits.has_math_library = false;
  return limits;
}

Program emit(const wire::Target& /*target*/, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  std::string source = print_msl(kernels);
  sdk::KernelImages payload;
  for (const loop::Kernel& kernel : kernels) {
    payload.kernels.push_back(sdk::gpu::signature_of(kernel));
  }
  payload.images.push_back({"msl", source});

  Program program;
  program.payload = payload.encode();
  if (options.dump_code) program.code_dumps.emplace_back("kernels.metal", std::move(source));
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::metal

TENON_HOOK(metal_claim) { return tenon::metal::kBackEnd.answer_claim(arguments); }
TENON_HOOK(metal_build) { return tenon::metal::kBackEnd.answer_build(arguments); }
TENON_HOOK(metal_candidates) { return tenon::metal::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(metal_limits) { return tenon::metal::kBackEnd.answer_limits(arguments); }
TENON_HOOK(metal_emit) { return tenon::metal::kBackEnd.answer_emit(arguments); }
