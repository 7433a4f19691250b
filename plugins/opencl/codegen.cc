// The codegen half's hooks. The driver compiles the source when a model is loaded.
#include <algorithm>
#include <set>

#include "dialect.h"
#include "payload.h"
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/word_products.h"

namespace tenon::opencl {
namespace {

using sdk::gpu::Limits;

Limits limits_of(const wire::Target& target) {
  Limits limits = sdk::gpu::limits_of(target);
  limits.converts_float16 = limits.dots_bytes = limits.dots_bits = true;
  return limits;
}

// The attribute that allows a type, if one must.
const char* feature_for(DType dtype) {
  if (size_of(dtype) == 8) return is_float(dtype) ? kFp64 : kInt64;
  return dtype == DType::I8 || dtype == DType::U8 ? kInt8 : nullptr;
}

KernelInfo describe(const loop::Kernel& kernel, const Limits& limits) {
  KernelInfo info{.threads = static_cast<uint32_t>(kernel.threads),
                  .shared_bytes = static_cast<uint32_t>(sdk::gpu::shared_bytes(kernel)),
                  .has_fault_flag = sdk::gpu::has_fault_flag(kernel),
                  .dims = static_cast<uint32_t>(kernel.dims.size())};
  info.slices = std::ranges::count_if(kernel.buffers, &loop::Buffer::is_parameter);
  if (sdk::gpu::has_shuffles(kernel)) {
    info.subgroup_size = std::min(limits.subgroup_size, kernel.threads);
  }
  return info;
}

std::string pragmas_for(const std::set<std::string>& features) {
  std::string pragmas;
  if (features.contains(kFp64)) pragmas += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  if (features.contains(kInt64)) {
    pragmas +=
        "#ifdef __EMBEDDED_PROFILE__\n#pragma OPENCL EXTENSION cles_khr_int64 : enable\n#endif\n";
  }
  if (features.contains(kSubgroups)) {
    pragmas +=
        "#ifdef cl_khr_subgroups\n#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n#endif\n";
  }
  return pragmas;
}

Program emit(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  const Limits limits = limits_of(target);

  Payload payload;
  std::string& source = payload.source;
  if (sdk::gpu::uses(kernels, DType::F16)) source = float16_prelude();
  const auto divides = [](const loop::Kernel& kernel) {
    return sdk::gpu::divides_or_takes_roots(kernel, DType::F32);
  };
  if (std::ranges::any_of(kernels, divides)) source += division_prelude();
  if (sdk::gpu::calls(kernels, sdk::kDotSignedBytes)) source += dot_product_prelude();
  std::set<std::string> features;
  for (size_t entry = 0; entry < kernels.size(); ++entry) {
    const KernelInfo info = describe(kernels[entry], limits);
    const bool shuffles = info.subgroup_size != 0;
    payload.kernels.push_back(info);
    source += '\n' + sdk::print_kernel(kernels[entry], kernel_name(entry), dialect(shuffles));
    if (shuffles) features.insert(kSubgroups);
    for (const DType dtype : sdk::gpu::dtypes_of(kernels[entry])) {
      if (const char* feature = feature_for(dtype)) features.insert(feature);
    }
  }
  source.insert(0, pragmas_for(features));

  Program program;
  program.payload = payload.encode();
  program.features.assign(features.begin(), features.end());
  if (options.dump_code) program.code_dumps.emplace_back("kernels.cl", std::move(source));
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::opencl

TENON_HOOK(opencl_claim) { return tenon::opencl::kBackEnd.answer_claim(arguments); }
TENON_HOOK(opencl_build) { return tenon::opencl::kBackEnd.answer_build(arguments); }
TENON_HOOK(opencl_candidates) { return tenon::opencl::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(opencl_limits) { return tenon::opencl::kBackEnd.answer_limits(arguments); }
TENON_HOOK(opencl_emit) { return tenon::opencl::kBackEnd.answer_emit(arguments); }
