#include "codegen/dialect.h"

#include <fmt/format.h>

#include "codegen/tensor_cores.h"
#include "tenon/sdk/gpu/ptx.h"
#include "tenon/sdk/ptx_images.h"
#include "tenon/sdk/word_products.h"

namespace tenon::cuda {

sdk::Dialect dialect_for(const loop::Kernel& kernel) {
  std::map<std::string, std::string> intrinsics = tensor_core_intrinsics();
  intrinsics[sdk::kDotSignedBytes] = "__dp4a({operands})";
  intrinsics[sdk::kDotBits] = "(__popc({0} & {1}) + {2})";
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"signed char"}},
                {DType::U8, {"unsigned char"}},
                {DType::I16, {"short"}},
                {DType::U16, {"unsigned short", "", "ushort"}},
                {DType::I32, {"int", "", "int"}},
                {DType::U32, {"unsigned", "u", "uint", "__float_as_uint({0})"}},
                {DType::I64, {"long long", "ll"}},
                {DType::U64,
                 {"unsigned long long", "ull", "",
                  "(unsigned long long)__double_as_longlong({0})"}},
                {DType::F32, {"float", "f", "float", "__uint_as_float({0})"}},
                {DType::F64, {"double", "", "", "__longlong_as_double((long long){0})"}}},
      .widen_float16 = "widen_float16({0})",
      .narrow_float16 = "narrow_float16({0})",
      .input = {.parameter = "const {type}* {name}"},
      .output = {.parameter = "{type}* UNALIASED {name}"},
      .fault_flag = {.parameter = "{type}* {name}"},
      .dim = {.parameter = "{type} {name}"},
      .shared = {.local = sdk::ptx::dynamic_shared_bytes(kernel) > 0
                              ? "{type}* {name} = ({type}*)(dynamic_shared() + {offset});"
                              : "__shared__ __align__(16) {type} {name}[{size}];"},
      // Told that one resident block will do, ptxas neither spills nor puts off loads to make room
      // for more.
      .kernel =
          "extern \"C\" __global__ void __launch_bounds__({threads}, 1)\n"
          "{name}({parameters}) {{\n{locals}  await_earlier_kernels();\n{body}}}\n",
      .splits_shared_indices = true,
      .parameter_vector = "*({type}*)&{name}[{index}]",
      .shared_vector = "*({type}*)&{name}[{index}]",
      .make_vector = "make_{type}({elements})",
      .coordinates = {"threadIdx.x", "blockIdx.x", "blockIdx.y", "blockIdx.z"},
      .barrier = "__syncthreads();",
      .shuffle = "__shfl_xor_sync(0xffffffffu, {value}, {distance})",
      .set_fault = "atomicOr({name}, 1u);",
      .intrinsics = std::move(intrinsics),
  };
}

// With __restrict__ even on the outputs alone, the compiler may prove an input constant and read it
// by ld.global.nc, which the wait does not order. Along an ordinary edge the wait does nothing.
// The next kernel starts only as this one's blocks end: if let in sooner, it makes ResNet-50
// take a third longer.
std::string launch_prelude() {
  return fmt::format(R"(#if __CUDA_ARCH__ >= {}0
#define UNALIASED
__device__ __forceinline__ void await_earlier_kernels() {{
  asm volatile("griddepcontrol.wait;" ::: "memory");
}}
#else
#define UNALIASED __restrict__
__device__ __forceinline__ void await_earlier_kernels() {{}}
#endif

)",
                     sdk::ptx::kOverlappingCapability);
}

// The PTX here and below is for the device alone. A compiler for the host must be given the
// functions.
std::string_view float16_prelude() {
  return R"(#ifdef __CUDA_ARCH__
__device__ __forceinline__ float widen_float16(unsigned bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
  return x;
}

__device__ __forceinline__ unsigned narrow_float16(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

)";
}

}  // namespace tenon::cuda
