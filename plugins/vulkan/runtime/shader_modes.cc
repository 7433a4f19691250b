#include "runtime/shader_modes.h"

#include <map>
#include <set>

namespace tenon::vulkan {
namespace {

// A driver may take two variables for distinct memory, though they have one binding.
void mark_aliases(Spirv& code, const Signature& signature) {
  std::map<uint32_t, std::vector<uint32_t>> variables_by_binding;
  for (const size_t at : find(code, spirv::OpDecorate)) {
    if (code.at(at + 2) != spirv::DecorationBinding) continue;
    variables_by_binding[code.at(at + 3)].push_back(code[at + 1]);
  }
  Spirv added;
  for (const auto& [binding, variables] : variables_by_binding) {
    if (variables.size() < 2 || !signature.written.at(binding)) continue;
    for (const uint32_t variable : variables) {
      append(added, spirv::OpDecorate, {variable, spirv::DecorationAliased});
    }
  }
  if (!added.empty()) insert_before(code, spirv::OpDecorate, added);
}

void preserve_subnormals(Spirv& code, const PhysicalDevice& device) {
  std::vector<uint32_t> widths = spirv::float_widths(code);
  std::erase_if(widths, [&](uint32_t width) { return !device.can_keep_subnormals(width); });
  add_float_mode(code, spirv::ExecutionModeDenormPreserve, spirv::CapabilityDenormPreserve, widths);
}

// SignedZeroInfNanPreserve covers only some core instructions, and so none of GLSL's functions,
// such as fma and floor. A fast-math mode with no flags covers any instruction.
void preserve_special_floats_in_functions(Spirv& code) {
  std::set<uint32_t> float_types;
  for (const size_t at : find(code, spirv::OpTypeFloat)) float_types.insert(code.at(at + 1));
  std::set<uint32_t> results;
  for (const size_t at : find(code, spirv::OpExtInst)) {
    if (float_types.contains(code.at(at + 1))) results.insert(code.at(at + 2));
  }
  if (results.empty()) return;
  Spirv modes;
  for (const uint32_t result : results) {
    append(modes, spirv::OpDecorate, {result, spirv::DecorationFPFastMathMode, 0});
  }
  insert_before(code, spirv::OpDecorate, modes);

  Spirv extension;
  append(extension, spirv::OpExtension, spirv::words_of("SPV_KHR_float_controls2"));
  insert_before(code, spirv::OpExtInstImport, extension);
  add_capability(code, spirv::CapabilityFloatControls2);
}

}  // namespace

Spirv code_for(const PhysicalDevice& device, const Shader& shader) {
  Spirv code = shader.code;
  mark_aliases(code, shader.signature);
  // Exp and the conversion to float16 round by adding a constant.
  add_float_mode(code, spirv::ExecutionModeRoundingModeRTE, spirv::CapabilityRoundingModeRTE,
                 spirv::float_widths(code));
  preserve_subnormals(code, device);
  if (device.float_controls2.is_present) preserve_special_floats_in_functions(code);
  return code;
}

}  // namespace tenon::vulkan
