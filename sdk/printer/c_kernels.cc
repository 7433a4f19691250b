#include "tenon/sdk/printer/c_kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tenon/sdk/cpu/lane_loops.h"
#include "tenon/sdk/cpu/scratch.h"
#include "tenon/sdk/custom_kernel.h"
#include "tenon/sdk/gpu/legal_arithmetic.h"
#include "tenon/sdk/gpu/legalize.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::c {
namespace {

constexpr std::string_view kPrelude = R"(/* With AVX-512, older GCCs may drop the mask of a load. */
#if defined(__AVX512F__) && defined(__GNUC__) && __GNUC__ < 14 && !defined(__clang__)
#pragma GCC target("no-avx512f")
#endif

#include <limits.h>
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

#define BITS_IF(c, x) ((Bits32){.real = x}.bits & (0u - (uint32_t)(c)))
#define SELECT(c, x, y) (Bits32){.bits = BITS_IF(c, x) | BITS_IF(!c, y)}.real
)";

// Fields: its cases.
constexpr std::string_view kLauncher = R"(
typedef struct {{ void* memory; uint64_t offset; uint64_t bytes; }} Slice;
#define BUFFER(i) ((char*)buffers[i].memory + buffers[i].offset)
#define SCRATCH(offset) ((char*)scratch + offset)

#ifdef __cplusplus
extern "C"
#endif
uint32_t launch(uint32_t entry, const Slice* buffers, const int64_t* dims, void* scratch,
                const int64_t* tasks) {{
  uint32_t fault = 0;
  switch (entry) {{
{}  }}
  return fault;
}}
)";

bool has_vectors(const loop::Kernel& kernel) {
  bool found = false;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    const auto* nest = std::get_if<loop::For>(&statement);
    found |= nest != nullptr && nest->kind == loop::LoopKind::Vector;
  });
  return found;
}

void pass_scratch_in(loop::Kernel& kernel, loop::Block& block) {
  std::erase_if(block, [&](const loop::Statement& statement) {
    const auto* allocate = std::get_if<loop::Allocate>(&statement);
    if (allocate == nullptr) return false;
    loop::Scope& scope = kernel.buffers[allocate->buffer].scope;
    if (scope == loop::Scope::Scratch) scope = loop::Scope::Output;
    return scope == loop::Scope::Output;
  });
  for (loop::Statement& statement : block) {
    if (auto* nest = std::get_if<loop::For>(&statement)) {
      pass_scratch_in(kernel, nest->body);
    } else if (auto* branch = std::get_if<loop::If>(&statement)) {
      pass_scratch_in(kernel, branch->then);
      pass_scratch_in(kernel, branch->otherwise);
    }
  }
}

bool has_tasks(const loop::Kernel& kernel) {
  const auto* last = kernel.body.empty() ? nullptr : std::get_if<loop::For>(&kernel.body.back());
  return last != nullptr && last->kind == loop::LoopKind::Parallel;
}

// The parallel loop becomes a serial one over the range that a last parameter holds.
void pass_tasks_in(loop::Kernel& kernel) {
  auto tasks = std::get<loop::For>(std::move(kernel.body.back()));
  kernel.body.pop_back();
  const auto range = static_cast<loop::BufferId>(kernel.buffers.size());
  kernel.buffers.push_back({loop::Scope::Input, DType::I64, 2});
  const auto read = [&](int64_t position, const Symbol& symbol) {
    const loop::Value value{kernel.value_count++, DType::I64};
    kernel.body.emplace_back(loop::Load{value, range, position});
    kernel.body.emplace_back(loop::Bind{symbol, value});
    return Dim(symbol);
  };
  const Dim begin = read(0, Symbol::fresh("begin", tasks.variable.range));
  const Dim end = read(1, Symbol::fresh("end", {0, gpu::kMaxIndex}));
  const Symbol step = Symbol::fresh("step", tasks.variable.range);
  const loop::Value task{kernel.value_count++, DType::I64};
  tasks.body.insert(tasks.body.begin(),
                    {loop::IndexValue{task, begin + step}, loop::Bind{tasks.variable, task}});
  kernel.body.emplace_back(loop::For{loop::LoopKind::Serial, step, min(end, tasks.extent) - begin,
                                     std::move(tasks.body)});
}

loop::Kernel lower_to_c(loop::Kernel kernel, loop::LoopKind lanes) {
  spell_out_conversions(kernel, false);
  kernel = cpu::with_lane_loops(kernel, lanes);
  pass_scratch_in(kernel, kernel.body);
  if (has_tasks(kernel)) pass_tasks_in(kernel);
  return gpu::legalize(kernel);
}

const Dialect::Type& type_of(DType dtype) {
  static const Dialect kDialect = dialect();
  return kDialect.types.at(dtype);
}

std::string kernel_name(size_t entry) { return fmt::format("kernel{}", entry); }

}  // namespace

std::string_view prelude() { return kPrelude; }

Dialect dialect() {
  Dialect c99{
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
      .input = {.parameter = "const {type}* restrict {name}", .local = "(void){name};"},
      .output = {.parameter = "{type}* restrict {name}", .local = "(void){name};"},
      .fault_flag = {.parameter = "{type}* {name}"},
      .dim = {.parameter = "{type} {name}", .local = "(void){name};"},
      .kernel = "static void {name}({parameters}) {{\n{locals}{body}}}\n",
      .set_fault = "*{name} = 1;",
      .marks_variables_used = true,
  };
  for (const Op op :
       {Op::Sqrt, Op::Exp, Op::Log, Op::Tanh, Op::Erf, Op::Sin, Op::Cos, Op::Floor, Op::Ceil}) {
    c99.float_operations[op] = std::string(name_of(op)) + "{suffix}({0})";
  }
  return c99;
}

Dialect branch_free_dialect() {
  Dialect branch_free = dialect();
  branch_free.float32_operations[Op::Select] = "SELECT({0}, {1}, {2})";
  return branch_free;
}

std::optional<std::string> objection(const Graph& graph, const Node& node) {
  std::vector<const Node*> touched{&node};
  for (const NodeId operand : node.operands) touched.push_back(&graph[operand]);
  for (const Node* tensor : touched) {
    if (element_count(tensor->type.shape).most() <= gpu::kMaxIndex) continue;
    return fmt::format("{} can have more than {} elements", to_string(tensor->type),
                       gpu::kMaxIndex);
  }
  return objection_to_calls(node);
}

void limit_to_32_bits(ProgramBuilder& program) {
  for (const Symbol& dim : program.graph().symbols()) {
    if (dim.range.max <= gpu::kMaxIndex) continue;
    fail("on this target the dim '{}' can be at most {}; give it a smaller range with --dim",
         dim.name, gpu::kMaxIndex);
  }
  program.limit_reaches();
}

Kernels::Kernels(ProgramBuilder builder, const wire::BuildOptions& options, loop::LoopKind lanes)
    : scheduled_(builder.kernels()) {
  limit_to_32_bits(builder);
  for (const loop::Kernel& kernel : scheduled_) legal_.push_back(lower_to_c(kernel, lanes));
  program = std::move(builder).finish(options.dump_ir);
}

std::string Kernels::definitions(const Dialect& plain, const Dialect& with_vectors) const {
  std::string source;
  for (size_t entry = 0; entry < size(); ++entry) {
    source += '\n' + print_kernel(legal_[entry], kernel_name(entry),
                                  has_vectors(scheduled_[entry]) ? with_vectors : plain);
  }
  return source;
}

std::string Kernels::launcher() const {
  std::string cases;
  for (size_t entry = 0; entry < size(); ++entry) {
    Arguments given{.tasks = "tasks"};
    for (const DType dtype : parameter_dtypes(entry)) {
      given.buffers.push_back(
          fmt::format("({}*)BUFFER({})", type_name(dtype), given.buffers.size()));
    }
    for (const Scratch& block : scratch(entry)) {
      given.scratch.push_back(
          fmt::format("({}*)SCRATCH({})", type_name(block.dtype), block.offset));
    }
    for (size_t i = 0; i < scheduled_[entry].dims.size(); ++i)
      given.dims.push_back(fmt::format("(int32_t)dims[{}]", i));
    cases += fmt::format("    case {}: {} break;\n", entry, call(entry, given));
  }
  return fmt::format(kLauncher, cases);
}

std::string Kernels::call(size_t entry, const Arguments& arguments) const {
  const loop::Kernel& kernel = scheduled_[entry];
  std::vector<std::string> given;
  auto next_buffer = arguments.buffers.begin();
  auto next_scratch = arguments.scratch.begin();
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.is_parameter()) given.push_back(*next_buffer++);
    if (buffer.scope == loop::Scope::Scratch) given.push_back(*next_scratch++);
  }
  if (has_tasks(kernel)) given.push_back(arguments.tasks);
  if (gpu::has_fault_flag(legal_[entry])) given.emplace_back("&fault");
  for (const Symbol& dim : legal_[entry].dims) {
    given.push_back(arguments.dims.at(std::ranges::find(kernel.dims, dim) - kernel.dims.begin()));
  }
  return fmt::format("{}({});", kernel_name(entry), fmt::join(given, ", "));
}

std::vector<DType> Kernels::parameter_dtypes(size_t entry) const {
  std::vector<DType> dtypes;
  for (const loop::Buffer& buffer : scheduled_[entry].buffers) {
    if (buffer.is_parameter()) dtypes.push_back(gpu::memory_dtype(buffer.dtype));
  }
  return dtypes;
}

std::vector<Kernels::Scratch> Kernels::scratch(size_t entry) const {
  std::vector<Scratch> blocks;
  for (const auto& [id, offset] : cpu::lay_out_scratch(scheduled_[entry]).offsets) {
    const loop::Buffer& buffer = scheduled_[entry].buffers[id];
    blocks.push_back(
        {gpu::memory_dtype(buffer.dtype), buffer.size.constant() * size_of(buffer.dtype), offset});
  }
  return blocks;
}

std::string type_name(DType dtype) { return type_of(gpu::memory_dtype(dtype)).name; }

std::string initializer(DType dtype, Scalar value) {
  const std::string& suffix = type_of(dtype).literal_suffix;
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

}  // namespace tenon::sdk::c
