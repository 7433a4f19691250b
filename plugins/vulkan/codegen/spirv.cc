#include "codegen/spirv.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <spirv-tools/libspirv.hpp>

#include <algorithm>
#include <memory>

#include "tenon/abi/error.h"
#include "tenon/support/fork_guard.h"

namespace tenon::vulkan {
namespace {

Spirv run_glslang(const std::string& source) {
  [[maybe_unused]] static const int kStarted = glslang_initialize_process();
  const auto rules =
      static_cast<glslang_messages_t>(GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT);
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 450,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .messages = rules,
                              .resource = glslang_default_resource()};
  const std::unique_ptr<glslang_shader_t, decltype(&glslang_shader_delete)> shader(
      glslang_shader_create(&input), glslang_shader_delete);
  if (glslang_shader_preprocess(shader.get(), &input) == 0 ||
      glslang_shader_parse(shader.get(), &input) == 0) {
    bug("invalid GLSL: {}\n{}", glslang_shader_get_info_log(shader.get()), source);
  }
  const std::unique_ptr<glslang_program_t, decltype(&glslang_program_delete)> program(
      glslang_program_create(), glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(), rules) == 0) {
    bug("invalid GLSL: {}\n{}", glslang_program_get_info_log(program.get()), source);
  }
  // Optimising is left to the driver, which heeds the float controls that are added after this.
  glslang_spv_options_t options{.strip_debug_info = true, .disable_optimizer = true};
  glslang_program_SPIRV_generate_with_options(program.get(), input.stage, &options);
  Spirv code(glslang_program_SPIRV_get_size(program.get()));
  glslang_program_SPIRV_get(program.get(), code.data());
  return code;
}

void validate(const Spirv& code, const std::string& source) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  std::string problems;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&,
                               const char* message) { problems += message; });
  if (!tools.Validate(code)) bug("invalid SPIR-V: {}\n{}", problems, source);
}

}  // namespace

Spirv compile_glsl(const std::string& source) {
  // glslang has locks of its own.
  const ForkGuard no_fork;
  Spirv code = run_glslang(source);
  // By default a driver may assume that no float is NaN, infinite or -0. GLSL cannot say otherwise
  // for two widths at once.
  add_float_mode(code, spirv::ExecutionModeSignedZeroInfNanPreserve,
                 spirv::CapabilitySignedZeroInfNanPreserve, spirv::float_widths(code));
  validate(code, source);
  return code;
}

std::vector<std::string> features_of(const Spirv& code) {
  std::vector<std::string> features;
  for (const size_t at : find(code, spirv::OpCapability)) {
    switch (const uint32_t capability = code[at + 1]) {
      case spirv::CapabilitySignedZeroInfNanPreserve:
        features.emplace_back("float-controls");
        break;
      case spirv::CapabilityFloat16: features.emplace_back("fp16"); break;
      case spirv::CapabilityFloat64: features.emplace_back("fp64"); break;
      case spirv::CapabilityInt64: features.emplace_back("int64"); break;
      case spirv::CapabilityStorageBuffer16BitAccess: features.emplace_back("int16"); break;
      case spirv::CapabilityStorageBuffer8BitAccess: features.emplace_back("int8"); break;
      case spirv::CapabilityDotProduct: features.emplace_back("integer-dot"); break;
      case spirv::CapabilityDotProductInput4x8BitPacked:
      case spirv::CapabilityShader:
      // These two go with the shape of the matrices.
      case spirv::CapabilityCooperativeMatrixKHR:
      case spirv::CapabilityVulkanMemoryModel:
      // These two go with the signature's subgroup size.
      case spirv::CapabilityGroupNonUniform:
      case spirv::CapabilityGroupNonUniformShuffle: break;
      default:
        bug("a shader needs the SPIR-V capability {}, which no attribute covers", capability);
    }
  }
  return features;
}

}  // namespace tenon::vulkan
