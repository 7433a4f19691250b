// The codegen half: the SDK's GPU templates, printed as WGSL.
#include "payload.h"
#include "tenon/sdk/exported_files.h"
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/gpu/words.h"
#include "tenon/sdk/printer/exact_arithmetic.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/word_products.h"

namespace tenon::webgpu {

// The runtime half for browsers, by file name.
std::map<std::string, std::string> scripts();

namespace {

// A pipeline's layout has only the bindings that its shader names, so `_` names them all.
sdk::Dialect::Declaration storage(const std::string& access, const std::string& type) {
  return {.global = "@group(0) @binding({slot}) var<storage, " + access + "> {name}: " + type + ';',
          .local = "_ = &{name};"};
}

constexpr const char* kKernel = R"({globals}
@compute @workgroup_size({threads})
fn {name}(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {{
  _ = &words;
{locals}{body}}}
)";

sdk::Dialect wgsl() {
  const std::string choice = "select({2}, {1}, {0})";
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I32, {"i32", "i"}},
                {DType::U32, {"u32", "u", "", "bitcast<u32>({0})"}},
                // A constant expression may not be infinite, and no call is a constant.
                {DType::F32, {"f32", "f", "", "as_f32({0})"}}},
      .cast = "{type}({value})",
      .float_operations = {{Op::Abs, "abs({0})"},
                           {Op::Round, "round({0})"},
                           {Op::MulAdd, "fma({0}, {1}, {2})"},
                           {Op::Div, "exact_divide({0}, {1})"},
                           {Op::Sqrt, "exact_sqrt({0})"},
                           {Op::Select, choice}},
      .integer_operations = {{Op::ShiftRight, "{0} >> u32({1})"}, {Op::Select, choice}},
      // Each && or || is a branch, and hundreds of those take a driver minutes to compile.
      .bool_operations = {{Op::And, "{0} & {1}"}, {Op::Or, "{0} | {1}"}, {Op::Select, choice}},
      .input = storage("read", "array<{type}>"),
      .output = storage("read_write", "array<{type}>"),
      .atomic_output = storage("read_write", "array<atomic<{type}>>"),
      .fault_flag = storage("read_write", "atomic<{type}>"),
      .dim = {.local = "let {name} = words[({slot} + 1) / 4][({slot} + 1) % 4];"},
      .shared = {"var<workgroup> {name}: array<{type}, {size}>;"},
      .kernel = kKernel,
      .atomic_element = "atomicLoad(&{name}[{index}])",
      .coordinates = {"thread", "group.x", "group.y", "group.z"},
      .unroll = "",
      .barrier = "workgroupBarrier();",
      .set_fault = "atomicOr(&{name}, 1u);",
      .intrinsics = {{sdk::kDotBits, "(countOneBits({0} & {1}) + {2})"},
                     {sdk::gpu::kAndIntoWord, "atomicAnd({operands})"},
                     {sdk::gpu::kOrIntoWord, "atomicOr({operands})"}},
      .definition = "let {name}: {type} = {value};",
      .local_array = "var {name}: array<{type}, {size}>;",
      .loop = "for (var {name} = 0i; {name} < {extent}; {name}++) {{",
      .guarded_statement = "if ({condition}) {{ {statement} }}",
      // WebGPU keeps every access within its buffer.
      .guarded_load = "select({zero}, {value}, {condition})",
      .function = "fn {name}({parameters}) -> {type} {{\n{body}}}\n",
      .parameter = "{name}: {type}",
      .names_literals = true,
  };
}

std::string print_wgsl(const loop::Kernel& kernel) {
  if (kernel.dims.size() >= kUniformWords) {
    fail("a kernel uses {} dims, and WebGPU's take at most {}; fix some with --dim",
         kernel.dims.size(), kUniformWords - 1);
  }
  sdk::Dialect dialect = wgsl();
  std::string source = fmt::format(
      "@group(0) @binding({}) var<uniform> words: array<vec4i, {}>;\n"
      "fn as_f32(bits: u32) -> f32 {{ return bitcast<f32>(bits); }}\n",
      kUniformBinding, kUniformWords / 4);
  source += sdk::guard_floats(dialect, "u32(words[0].x)");
  if (sdk::gpu::divides_or_takes_roots(kernel, DType::F32))
    source += sdk::exact_arithmetic_prelude(dialect);
  return source + sdk::print_kernel(kernel, "main", dialect);
}

sdk::gpu::Limits limits_of(const wire::Target& target) {
  sdk::gpu::Limits limits = sdk::gpu::limits_in_words(target);
  limits.dots_bits = true;
  return limits;
}

Program emit(const wire::Target& /*target*/, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  return sdk::gpu::emit_sources(kernels, "wgsl", print_wgsl, options);
}

constexpr sdk::gpu::BackEnd kBackEnd{limits_of, emit};

}  // namespace
}  // namespace tenon::webgpu

namespace webgpu = tenon::webgpu;

TENON_HOOK(webgpu_claim) { return webgpu::kBackEnd.answer_claim(arguments); }
TENON_HOOK(webgpu_build) { return webgpu::kBackEnd.answer_build(arguments); }
TENON_HOOK(webgpu_candidates) { return webgpu::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(webgpu_limits) { return webgpu::kBackEnd.answer_limits(arguments); }
TENON_HOOK(webgpu_emit) { return webgpu::kBackEnd.answer_emit(arguments); }

TENON_HOOK(webgpu_script) {
  const std::map<std::string, std::string> files = webgpu::scripts();
  const std::string shader = "const MOVE_BYTES = `\n" + files.at("move_bytes.wgsl") + "`;\n";
  return tenon::sdk::answer_files({{"tenon-webgpu.mjs", files.at("tenon-webgpu.mjs") + shader}});
}
