// The little of SPIR-V's binary form that the two halves read and edit. Names and numbers are those
// of its specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace tenon::vulkan {

using Spirv = std::vector<uint32_t>;

namespace spirv {

enum Op : uint32_t {
  OpExtension = 10,
  OpExtInstImport = 11,
  OpExtInst = 12,
  OpExecutionMode = 16,
  OpCapability = 17,
  OpTypeFloat = 22,
  OpConstantTrue = 41,
  OpConstant = 43,
  OpDecorate = 71,
  OpTypeCooperativeMatrixKHR = 4456,
  OpCooperativeMatrixLoadKHR = 4457,
  OpCooperativeMatrixStoreKHR = 4458,
  OpCooperativeMatrixMulAddKHR = 4459,
  OpTypeCooperativeMatrixNV = 5358,
  OpCooperativeMatrixLoadNV = 5359,
  OpCooperativeMatrixStoreNV = 5360,
  OpCooperativeMatrixMulAddNV = 5361,
};

enum Capability : uint32_t {
  CapabilityShader = 1,
  CapabilityFloat16 = 9,
  CapabilityFloat64 = 10,
  CapabilityInt64 = 11,
  CapabilityGroupNonUniform = 61,
  CapabilityGroupNonUniformShuffle = 65,
  CapabilityStorageBuffer16BitAccess = 4433,
  CapabilityStorageBuffer8BitAccess = 4448,
  CapabilityDenormPreserve = 4464,
  CapabilitySignedZeroInfNanPreserve = 4466,
  CapabilityRoundingModeRTE = 4467,
  CapabilityVulkanMemoryModel = 5345,
  CapabilityCooperativeMatrixNV = 5357,
  CapabilityDotProductInput4x8BitPacked = 6018,
  CapabilityDotProduct = 6019,
  CapabilityCooperativeMatrixKHR = 6022,
  CapabilityFloatControls2 = 6029,
};

enum ExecutionMode : uint32_t {
  ExecutionModeDenormPreserve = 4459,
  ExecutionModeSignedZeroInfNanPreserve = 4461,
  ExecutionModeRoundingModeRTE = 4462,
};

enum Decoration : uint32_t {
  DecorationAliased = 20,
  DecorationBinding = 33,
  DecorationFPFastMathMode = 40,
};

// The position of each instruction of a kind. Its operands follow.
std::vector<size_t> find(const Spirv& code, Op op);
// The bits of each float type.
std::vector<uint32_t> float_widths(const Spirv& code);

// A string as operands.
Spirv words_of(std::string_view text);
// Returns an id that the code does not use.
uint32_t new_id(Spirv& code);
// Gives each instruction to `edit`, which appends what stands in its place.
Spirv edited(const Spirv& code, const std::function<void(Op, Spirv operands, Spirv& to)>& edit);

void append(Spirv& code, Op op, const Spirv& operands);
// Puts `instructions` before the first of a kind, which must be there.
void insert_before(Spirv& code, Op op, const Spirv& instructions);
void add_capability(Spirv& code, Capability capability);
// Sets a mode of the entry point for floats of each of these widths.
void add_float_mode(Spirv& code, ExecutionMode mode, Capability capability,
                    const std::vector<uint32_t>& widths);

}  // namespace spirv
}  // namespace tenon::vulkan
