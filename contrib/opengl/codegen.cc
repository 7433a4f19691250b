// The codegen half: the SDK's GPU templates, printed as GLSL ES 3.10 with no extension.
//
// The payload is an sdk::KernelImages with a shader for each kernel. A kernel's buffers, and then
// its fault flag, are bound from 0 on, and its dims are the uniforms dim0, dim1 and so on.
#include "tenon/sdk/gpu/attributes.h"
#include "tenon/sdk/gpu/back_end.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/printer/exact_arithmetic.h"
#include "tenon/sdk/printer/glsl.h"
#include "tenon/sdk/printer/printer.h"

namespace tenon::opengl {
namespace {

// A uniform that is never set is zero.
constexpr const char* kPreamble = "#version 310 es\nuniform uint zero_bits;\n";

constexpr const char* kKernel = R"(layout(local_size_x = {threads}) in;
{globals}
void {name}() {{
{locals}{body}}}
)";

std::string print_glsl(const loop::Kernel& kernel) {
  sdk::Dialect dialect = sdk::glsl_dialect();
  dialect.kernel = kKernel;
  dialect.dim = {.global = "uniform {type} dim{slot};", .local = "{type} {name} = dim{slot};"};
  dialect.barrier = "memoryBarrierShared(); barrier();";
  // `precise` came with ES 3.2.
  std::string source = kPreamble + sdk::guard_floats(dialect, "zero_bits");
  if (sdk::gpu::divides_or_takes_roots(kernel, DType::F32))
    source += sdk::exact_arithmetic_prelude(dialect);
  return source + sdk::print_kernel(kernel, "main", dialect);
}

Program emit(const wire::Target& /*target*/, const std::vector<loop::Kernel>& kernels,
             const wire::BuildOptions& options) {
  return sdk::gpu::emit_sources(kernels, "comp", print_glsl, options);
}

constexpr sdk::gpu::BackEnd kBackEnd{sdk::gpu::limits_in_words, emit};

}  // namespace
}  // namespace tenon::opengl

TENON_HOOK(opengl_claim) { return tenon::opengl::kBackEnd.answer_claim(arguments); }
TENON_HOOK(opengl_build) { return tenon::opengl::kBackEnd.answer_build(arguments); }
TENON_HOOK(opengl_candidates) { return tenon::opengl::kBackEnd.answer_candidates(arguments); }
TENON_HOOK(opengl_limits) { return tenon::opengl::kBackEnd.answer_limits(arguments); }
TENON_HOOK(opengl_emit) { return tenon::opengl::kBackEnd.answer_emit(arguments); }
