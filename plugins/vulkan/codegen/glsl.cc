#include "codegen/glsl.h"

#include "codegen/cooperative_matrices.h"
#include "tenon/abi/error.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/printer/exact_arithmetic.h"
#include "tenon/sdk/printer/glsl.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/word_products.h"

namespace tenon::vulkan {
namespace {

// An extension only allows a spelling. A shader needs a device feature only if it uses that.
constexpr const char* kPreamble = R"(#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_shuffle : require

)";

// OpSDot, whose last operand says that the others are four packed bytes. GLSL's own name for it
// needs a newer glslang than Debian 12's.
constexpr const char* kDotProduct = R"(#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int dot_signed_bytes(int a, int b, spirv_literal int format);
)";

// Vulkan asks no more of a double's quotient or root than of a float's. Each of Newton's steps here
// takes the remainder exactly, by Dekker's product, which needs no fused multiply-add. The estimate
// stands where that product would overflow or underflow.
constexpr const char* kExactDoubles = R"(
double upper_half(double x) {
  precise double scaled = x * 134217729.0lf;
  precise double upper = scaled - (scaled - x);
  return upper;
}

double newton_step(double q, double b, double a, double slope) {
  precise double q1 = upper_half(q), q0 = q - q1, b1 = upper_half(b), b0 = b - b1;
  precise double product = q * b;
  precise double lost = q1 * b1 - product + q1 * b0 + q0 * b1 + q0 * b0;
  precise double better = q + (a - product - lost) / slope;
  return abs(a) > 1e-280lf && abs(q) > 1e-280lf && abs(better) < 1e300lf ? better : q;
}

double exact_divide(double a, double b) {
  return newton_step(newton_step(newton_step(a / b, b, a, b), b, a, b), b, a, b);
}

double exact_sqrt(double a) {
  double root = a < 0.0 ? double(uintBitsToFloat(0x7fc00000u)) : sqrt(a);
  root = newton_step(root, root, a, root + root);
  root = newton_step(root, root, a, root + root);
  return newton_step(root, root, a, root + root);
}
)";

constexpr const char* kKernel = R"(layout(local_size_x = {threads}) in;
{globals}
void {name}() {{
  float zero = float(gl_NumWorkGroups.z == 0u);
{body}}}
)";

// Mesa 22.3 takes an int64 that was extended from 32 bits to be greater than any small constant,
// even one that only its own folding reveals. Flipping the sign bits gives the same order among
// unsigned integers, which it compares rightly.
std::string compare_as_unsigned(std::string_view relation) {
  return fmt::format("(uint64_t({{0}}) ^ {0}) {1} (uint64_t({{1}}) ^ {0})", "0x8000000000000000ul",
                     relation);
}

sdk::Dialect glsl() {
  sdk::Dialect dialect = sdk::glsl_dialect();
  dialect.widen_float16 = "float(unpackFloat2x16({0}).x)";
  dialect.narrow_float16 = "packFloat2x16(f16vec2(float16_t({0}), 0.0hf))";
  // Otherwise a driver may turn a + b - a into b, which ruins the polynomials.
  dialect.float_qualifier = "precise ";
  // Whatever the float controls say, llvmpipe takes x * 0 and 0 / x for 0 if it can see the 0.
  dialect.float_zero = "zero";
  // And NVIDIA's driver takes `x < 6.0 ? 6.0 : x` for a maximum that loses NaN.
  dialect.compared_literal = "({0} + zero)";
  dialect.float_operations[Op::MulAdd] = "fma({0}, {1}, {2})";
  dialect.int64_operations = {{Op::Less, compare_as_unsigned("<")},
                              {Op::LessEqual, compare_as_unsigned("<=")}};
  dialect.dim = {"  {type} {name};"};
  dialect.dim_block = "layout(push_constant) uniform Dims {{\n{members}}};\n";
  dialect.kernel = kKernel;
  dialect.parameter_vector = "{name}x{count}[uint({index}) / {count}u]";
  dialect.vector_view = {
      "layout(binding = {slot}) {access}buffer B{slot}x{count} {{ {type} {name}x{count}[]; }};"};
  dialect.input_access = "readonly ";
  dialect.unroll = "[[unroll]]";
  dialect.shuffle = "subgroupShuffleXor({value}, {distance})";
  dialect.intrinsics[sdk::kDotSignedBytes] = "(dot_signed_bytes({0}, {1}, 0) + {2})";
  return dialect;
}

}  // namespace

std::string print_glsl(const loop::Kernel& kernel, const Signature& signature) {
  sdk::Dialect dialect = glsl();
  if (signature.subgroup_size != 0) {
    if (kernel.threads % signature.subgroup_size != 0) {
      bug("{} threads do not fill subgroups of {}", kernel.threads, signature.subgroup_size);
    }
    // Vulkan does not say which local invocations share a subgroup, so threads go by subgroup.
    dialect.coordinates[static_cast<size_t>(loop::Level::Thread)] =
        fmt::format("(gl_SubgroupID * {}u + gl_SubgroupInvocationID)", signature.subgroup_size);
  }
  std::string source = kPreamble;
  if (sdk::gpu::calls({&kernel, 1}, sdk::gpu::kHoldFragments))
    source += add_matrix_intrinsics(dialect);
  if (sdk::gpu::calls({&kernel, 1}, sdk::kDotSignedBytes)) source += kDotProduct;
  if (sdk::gpu::divides_or_takes_roots(kernel, DType::F32)) {
    source += sdk::exact_arithmetic_prelude(dialect);
  }
  if (sdk::gpu::divides_or_takes_roots(kernel, DType::F64)) source += kExactDoubles;
  return source + sdk::print_kernel(kernel, "main", dialect);
}

}  // namespace tenon::vulkan
