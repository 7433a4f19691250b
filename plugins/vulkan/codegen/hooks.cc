// The codegen half's hooks.
#include <algorithm>
#include <set>

#include "codegen/cooperative_matrices.h"
#include "codegen/glsl.h"
#include "codegen/spirv.h"
#include "tenon/abi/cancellation.h"
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/usage.h"

namespace tenon::vulkan {
namespace {

// Every device has 128 bytes of push constants.
constexpr size_t kMostDims = 128 / sizeof(int32_t);

sdk::gpu::Limits limits_of(const wire::Target& target) {
  sdk::gpu::Limits limits = sdk::gpu::limits_of(target);
  limits.max_buffer_bytes = target.get<int64_t>("max-allocation");
  limits.has_math_library = false;
  // Without that type, packHalf2x16 may round toward zero, and unpackHalf2x16 flush small numbers.
  limits.converts_float16 = target.get<bool>("fp16");
  limits.dots_bytes = target.get<bool>("integer-dot");
  limits.dots_bits = true;
  limits.matrix_unit = matrix_unit_of(target.get<std::string>("matrix-shape"), limits);
  return limits;
}

Signature signature_of(const loop::Kernel& kernel, const sdk::gpu::Limits& limits) {
  if (kernel.dims.size() > kMostDims) {
    fail("a kernel uses {} dims, and Vulkan passes at most {}; fix some with --dim",
         kernel.dims.size(), kMostDims);
  }
  Signature signature{.has_fault_flag = sdk::gpu::has_fault_flag(kernel),
                      .dim_count = static_cast<uint32_t>(kernel.dims.size()),
                      .threads = static_cast<uint32_t>(kernel.threads)};
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.is_parameter()) signature.written.push_back(buffer.scope == loop::Scope::Output);
  }
  if (sdk::gpu::relies_on_subgroups(kernel)) signature.subgroup_size = limits.subgroup_size;
  return signature;
}

// What a program uses of a device, which is often less than the attributes allow.
class Requirements {
 public:
  void add(const loop::Kernel& kernel, const Shader& shader, const sdk::gpu::Limits& limits) {
    for (std::string& feature : features_of(shader.code)) features_.insert(std::move(feature));
    // Matrices hold float16 without converting it.
    if (!limits.converts_float16) features_.erase("fp16");
    if (sdk::gpu::calls({&kernel, 1}, sdk::gpu::kHoldFragments)) {
      const sdk::gpu::OpaqueFragments& shape = limits.matrix_unit.opaque;
      features_.insert(
          fmt::format("matrix-shape={}x{}x{}", shape.rows, shape.columns, shape.depth));
    }
    for (const loop::Buffer& buffer : kernel.buffers) {
      if (buffer.is_parameter() && !buffer.size.is_open())
        add("max-allocation", buffer.size.bounds().max * size_of(buffer.dtype));
    }
    add("max-shared-bytes", sdk::gpu::shared_bytes(kernel));
    add("max-loop-iterations",
        std::min(sdk::gpu::loop_iterations(kernel), limits.max_loop_iterations));
    add("max-threads", kernel.threads);
    add("max-buffers", shader.signature.binding_count());
    add("subgroup-size", shader.signature.subgroup_size);
  }

  void add(std::string_view attribute, int64_t amount) {
    if (amount > 0) amounts_[attribute] = std::max(amounts_[attribute], amount);
  }

  std::vector<std::string> list() const {
    std::vector<std::string> all(features_.begin(), features_.end());
    for (const auto& [name, amount] : amounts_) all.push_back(fmt::format("{}={}", name, amount));
    return all;
  }

 private:
  std::set<std::string> features_;
  std::map<std::string_view, int64_t> amounts_;
};

Program emit(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  const sdk::gpu::Limits limits = limits_of(target);
  std::vector<Shader> shaders;
  std::vector<std::pair<std::string, std::string>> dumps;
  Requirements requirements;
  for (const loop::Kernel& kernel : kernels) {
    check_cancellation();
    const std::string name = fmt::format("kernel_{}", shaders.size());
    Shader& shader = shaders.emplace_back(Shader{signature_of(kernel, limits)});
    const std::string source = print_glsl(kernel, shader.signature);
    shader.code = with_standard_matrices(compile_glsl(source), limits.matrix_unit.opaque);
    requirements.add(kernel, shader, limits);
    if (!options.dump_code) continue;
    dumps.emplace_back(name + ".comp", source);
    dumps.emplace_back(name + ".spv", std::string(reinterpret_cast<const char*>(shader.code.data()),
                                                  shader.code.size() * sizeof(uint32_t)));
  }

  Program program;
  program.payload = encode_payload(shaders);
  program.features = requirements.list();
  program.code_dumps = std::move(dumps);
  return program;
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::vulkan

TENON_HOOK(vulkan_claim) { return tenon::vulkan::kBackEnd.answer_claim(arguments); }
TENON_HOOK(vulkan_build) { return tenon::vulkan::kBackEnd.answer_build(arguments); }
TENON_HOOK(vulkan_candidates) { return tenon::vulkan::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(vulkan_limits) { return tenon::vulkan::kBackEnd.answer_limits(arguments); }
TENON_HOOK(vulkan_emit) { return tenon::vulkan::kBackEnd.answer_emit(arguments); }
