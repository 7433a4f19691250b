#include "dialect.h"

#include <fmt/format.h>

#include "payload.h"
#include "tenon/sdk/printer/exact_arithmetic.h"
#include "tenon/sdk/word_products.h"

namespace tenon::opencl {
namespace {

// Slices of one allocation never overlap where one is written, so the pointers are restricted.
sdk::Dialect::Declaration slice(std::string_view qualifier) {
  const std::string pointer = fmt::format("global {}{{type}}*", qualifier);
  return {
      .parameter = pointer + " restrict {name}, uint {name}_offset",
      .local = fmt::format("{{name}} += {{name}}_offset * ({} / sizeof({{type}}));", kOffsetUnit)};
}

}  // namespace

sdk::Dialect dialect(bool shuffles) {
  // Which work-items share a subgroup is up to the driver, so shuffling threads are numbered by it.
  const char* thread =
      shuffles ? "(get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())"
               : "get_local_id(0)";
  const std::string subgroups =
      shuffles
          ? fmt::format("#ifdef {0}\n__attribute__((intel_reqd_sub_group_size({0})))\n#endif\n",
                        kSubgroupSizeMacro)
          : "";
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"char"}},
                {DType::U8, {"uchar"}},
                {DType::I16, {"short"}},
                {DType::U16, {"ushort", "", "ushort"}},
                {DType::I32, {"int", "", "int"}},
                {DType::U32, {"uint", "u", "uint", "as_uint({0})"}},
                {DType::I64, {"long", "l"}},
                {DType::U64, {"ulong", "ul", "", "as_ulong({0})"}},
                {DType::F32, {"float", "f", "float", "as_float({0})"}},
                {DType::F64, {"double", "", "", "as_double({0})"}}},
      .widen_float16 = "widen_float16({0})",
      .narrow_float16 = "narrow_float16({0})",
      .float32_operations = {{Op::Div, "exact_divide({0}, {1})"}, {Op::Sqrt, "exact_sqrt({0})"}},
      .input = slice("const "),
      .output = slice(""),
      .fault_flag = {.parameter = "volatile global {type}* {name}"},
      .dim = {.parameter = "{type} {name}"},
      .shared = {.local = "local {type} {name}[{size}] __attribute__((aligned(16)));"},
      .kernel = subgroups +
                "kernel __attribute__((reqd_work_group_size({threads}, 1, 1)))\n"
                "void {name}({parameters}) {{\n{locals}{body}}}\n",
      .parameter_vector = "*(global {type}*)&{name}[{index}]",
      .shared_vector = "*(local {type}*)&{name}[{index}]",
      .make_vector = "({type})({elements})",
      .coordinates = {thread, "get_group_id(0)", "get_group_id(1)", "get_group_id(2)"},
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE);",
      // Else PoCL 3.1 takes one thread's way through an `if` that ends such an arm for all of them.
      .ends_arms_with_barriers = true,
      .shuffle = "sub_group_shuffle_xor({value}, {distance})",
      .set_fault = "atomic_or({name}, 1u);",
      .intrinsics = {{sdk::kDotSignedBytes, "(dot_signed_bytes({0}, {1}) + {2})"},
                     {sdk::kDotBits, "(popcount({0} & {1}) + {2})"}},
  };
}

// Without cl_khr_fp16, a half is reached only through a pointer and these two functions.
std::string_view float16_prelude() {
  return R"(
float widen_float16(uint bits) {
  ushort stored = (ushort)bits;
  return vload_half(0, (const half*)&stored);
}

uint narrow_float16(float x) {
  ushort stored;
  vstore_half_rte(x, 0, (half*)&stored);
  return stored;
}
)";
}

// The feature is cl_khr_integer_dot_product's.
std::string_view dot_product_prelude() {
  return R"(
int dot_signed_bytes(int a, int b) {
#ifdef __opencl_c_integer_dot_product_input_4x8bit_packed
  return dot_4x8packed_ss_int(as_uint(a), as_uint(b));
#else
  int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return products.x + products.y + products.z + products.w;
#endif
}
)";
}

std::string division_prelude() {
  return fmt::format(R"(
#ifdef {}
float exact_divide(float a, float b) {{ return a / b; }}
float exact_sqrt(float a) {{ return sqrt(a); }}
#else
{}#endif
)",
                     kExactDivisionMacro, sdk::exact_arithmetic_prelude(dialect(false)));
}

}  // namespace tenon::opencl
