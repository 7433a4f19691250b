#include "tenon/sdk/printer/glsl.h"

#include "tenon/sdk/gpu/words.h"
#include "tenon/sdk/word_products.h"

namespace tenon::sdk {

Dialect glsl_dialect() {
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"int8_t"}},
                {DType::U8, {"uint8_t"}},
                {DType::I16, {"int16_t"}},
                {DType::U16, {"uint16_t"}},
                {DType::I32, {"int", "", "ivec"}},
                {DType::U32, {"uint", "u", "uvec", "floatBitsToUint({0})"}},
                {DType::I64, {"int64_t", "l"}},
                {DType::U64, {"uint64_t", "ul", "", "doubleBitsToUint64({0})"}},
                {DType::F32, {"float", "", "vec", "uintBitsToFloat({0})"}},
                {DType::F64, {"double", "lf", "", "uint64BitsToDouble({0})"}}},
      .cast = "{type}({value})",
      .float_operations = {{Op::Abs, "abs({0})"},
                           {Op::Round, "roundEven({0})"},
                           {Op::Div, "exact_divide({0}, {1})"},
                           {Op::Sqrt, "exact_sqrt({0})"}},
      .input = {"layout(std430, binding = {slot}) readonly buffer B{slot} {{ {type} {name}[]; }};"},
      .output = {"layout(std430, binding = {slot}) buffer B{slot} {{ {type} {name}[]; }};"},
      .fault_flag = {"layout(std430, binding = {slot}) buffer B{slot} {{ {type} {name}; }};"},
      .shared = {"shared {type} {name}[{size}];"},
      .coordinates = {"gl_LocalInvocationID.x", "gl_WorkGroupID.x", "gl_WorkGroupID.y",
                      "gl_WorkGroupID.z"},
      .unroll = "",
      .barrier = "barrier();",
      .set_fault = "atomicOr({name}, 1u);",
      .intrinsics = {{kDotBits, "(bitCount({0} & {1}) + {2})"},
                     {gpu::kAndIntoWord, "atomicAnd({operands})"},
                     {gpu::kOrIntoWord, "atomicOr({operands})"}},
      .intrinsic_place = "{name}[{index}]",
  };
}

}  // namespace tenon::sdk
