#include "kernels.h"

#include <fmt/format.h>

#include <cmath>

#include "tenon/sdk/gpu/legalize.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/plain_schedule.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::c99 {
namespace {

constexpr std::string_view kPrelude = R"(#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#if INT_MAX < 2147483647
#error "This code needs an int of at least 32 bits."
#endif
#ifdef __FAST_MATH__
#error "This code relies on infinity and NaN. Compile it without -ffast-math or -Ofast."
#endif

typedef union { float real; uint32_t bits; } Bits32;
typedef union { double real; uint64_t bits; } Bits64;
)";

sdk::Dialect make_dialect() {
  sdk::Dialect dialect{
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"int8_t"}},
                {DType::U8, {"uint8_t"}},
                {DType::I16, {"int16_t"}},
                {DType::U16, {"uint16_t"}},
                {DType::I32, {"int32_t"}},
                {DType::U32, {"uint32_t", "u", "", "(Bits32){{.real = {0}}}.bits"}},
                {DType::I64, {"int64_t", "ll"}},
                {DType::U64, {"uint64_t", "ull", "", "(Bits64){{.real = {0}}}.bits"}},
                {DType::F32, {"float", "f", "", "(Bits32){{.bits = {0}}}.real"}},
                {DType::F64, {"double", "", "", "(Bits64){{.bits = {0}}}.real"}}},
      .float_operations = {{Op::Abs, "fabs{suffix}({0})"},
                           {Op::Round, "rint{suffix}({0})"},
                           {Op::Rem, "fmod{suffix}({0}, {1})"},
                           {Op::Pow, "pow{suffix}({0}, {1})"}},
      .integer_operations = {{Op::Min, "{0} < {1} ? {0} : {1}"},
                             {Op::Max, "{0} < {1} ? {1} : {0}"}},
      .input = {.parameter = "const {type}* restrict {name}"},
      .output = {.parameter = "{type}* restrict {name}"},
      .fault_flag = {.parameter = "{type}* {name}"},
      .dim = {.parameter = "{type} {name}"},
      .kernel = "static void {name}({parameters}) {{\n{body}}}\n",
      .set_fault = "*{name} = 1;",
  };
  for (const Op op :
       {Op::Sqrt, Op::Exp, Op::Log, Op::Tanh, Op::Erf, Op::Sin, Op::Cos, Op::Floor, Op::Ceil}) {
    dialect.float_operations[op] = std::string(name_of(op)) + "{suffix}({0})";
  }
  return dialect;
}

const sdk::Dialect& dialect() {
  static const sdk::Dialect kDialect = make_dialect();
  return kDialect;
}

loop::Kernel lower_to_c(loop::Kernel kernel) {
  sdk::spell_out_conversions(kernel, false);
  return sdk::gpu::legalize(kernel);
}

std::string kernel_name(size_t entry) { return fmt::format("kernel{}", entry); }

}  // namespace

Kernels::Kernels(const Graph& graph, const wire::BuildOptions& options) {
  for (const Symbol& dim : graph.symbols()) {
    if (dim.range.max <= sdk::gpu::kMaxIndex) continue;
    fail("in C the dim '{}' can be at most {}; give it a smaller range with --dim", dim.name,
         sdk::gpu::kMaxIndex);
  }
  sdk::ProgramBuilder builder = sdk::schedule_plainly(graph, options, {.lower = lower_to_c});
  by_entry = builder.kernels();
  program = std::move(builder).finish(options.dump_ir);
}

std::string Kernels::definitions() const {
  std::string source(kPrelude);
  for (size_t entry = 0; entry < by_entry.size(); ++entry) {
    source += '\n' + sdk::print_kernel(by_entry[entry], kernel_name(entry), dialect());
  }
  return source;
}

std::string Kernels::call(size_t entry, std::vector<std::string> buffers,
                          const std::vector<std::string>& dims) const {
  if (sdk::gpu::has_fault_flag(by_entry[entry])) buffers.emplace_back("&fault");
  buffers.insert(buffers.end(), dims.begin(), dims.end());
  return fmt::format("{}({});", kernel_name(entry), fmt::join(buffers, ", "));
}

std::vector<DType> Kernels::parameter_dtypes(size_t entry) const {
  std::vector<DType> dtypes;
  for (const loop::Buffer& buffer : by_entry[entry].buffers) {
    if (buffer.is_parameter()) dtypes.push_back(buffer.dtype);
  }
  return dtypes;
}

const std::string& type_name(DType dtype) { return dialect().types.at(dtype).name; }

std::string initializer(DType dtype, Scalar value) {
  const std::string& suffix = dialect().types.at(dtype).literal_suffix;
  if (is_signed(dtype)) {
    // The least integer's magnitude does not fit its type.
    const int64_t integer = std::get<int64_t>(value);
    return value == lowest(dtype) ? fmt::format("{}{} - 1", integer + 1, suffix)
                                  : fmt::format("{}{}", integer, suffix);
  }
  if (!is_float(dtype))
    return std::to_string(static_cast<uint64_t>(std::get<int64_t>(value))) + suffix;
  const double real = std::get<double>(value);
  if (std::isnan(real)) return "NAN";
  if (std::isinf(real)) return real < 0 ? "-INFINITY" : "INFINITY";
  return fmt::format("{:a}{}", real, suffix);
}

}  // namespace tenon::c99
