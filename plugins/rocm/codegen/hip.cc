#include "codegen/hip.h"

#include "tenon/sdk/kernel_images.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/word_products.h"

namespace tenon::rocm {
namespace {

// Threads fill wavefronts in order, and ds_bpermute takes its lane modulo the wavefront's size.
constexpr const char* kPreamble = R"(#ifdef __HIP__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif

namespace tenon {

template <typename T> struct alignas(2 * sizeof(T)) Vector2 { T x, y; };
template <typename T> struct alignas(4 * sizeof(T)) Vector4 { T x, y, z, w; };
using ushort2 = Vector2<unsigned short>;
using ushort4 = Vector4<unsigned short>;
using int2 = Vector2<int>;
using int4 = Vector4<int>;
using uint2 = Vector2<unsigned>;
using uint4 = Vector4<unsigned>;
using float2 = Vector2<float>;
using float4 = Vector4<float>;

#define UNARY(name) \
  __device__ inline float name(float x) { return __builtin_##name##f(x); } \
  __device__ inline double name(double x) { return __builtin_##name(x); }
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(rint)
__device__ inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__device__ inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

__device__ inline void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline int dot_signed_bytes(int a, int b, int sum) {
#if __has_builtin(__builtin_amdgcn_sudot4)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
  return sum;
#endif
}

template <typename T> __device__ inline T shuffle_xor(T value, unsigned distance) {
  const int address = (__builtin_amdgcn_workitem_id_x() ^ distance) << 2;
  return __builtin_bit_cast(T, __builtin_amdgcn_ds_bpermute(address, __builtin_bit_cast(int, value)));
}
)";

// The exact size of a workgroup tells the compiler how many registers a thread may have.
constexpr const char* kKernel = R"(
extern "C" __global__ __attribute__((amdgpu_flat_work_group_size({threads}, {threads})))
void {name}({parameters}) {{
{locals}{body}}}
)";

sdk::Dialect hip() {
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"signed char"}},
                {DType::U8, {"unsigned char"}},
                {DType::I16, {"short"}},
                {DType::U16, {"unsigned short", "", "ushort"}},
                {DType::I32, {"int", "", "int"}},
                {DType::U32, {"unsigned", "u", "uint", "__builtin_bit_cast(unsigned, {0})"}},
                {DType::I64, {"long long", "ll"}},
                {DType::U64,
                 {"unsigned long long", "ull", "", "__builtin_bit_cast(unsigned long long, {0})"}},
                {DType::F32, {"float", "f", "float", "__builtin_bit_cast(float, {0})"}},
                {DType::F64, {"double", "", "", "__builtin_bit_cast(double, {0})"}}},
      .widen_float16 = "(float)__builtin_bit_cast(_Float16, (unsigned short){0})",
      .narrow_float16 = "__builtin_bit_cast(unsigned short, (_Float16){0})",
      .float_operations = {{Op::MulAdd, "fma({0}, {1}, {2})"}},
      .integer_operations = {{Op::Min, "{0} < {1} ? {0} : {1}"},
                             {Op::Max, "{0} < {1} ? {1} : {0}"}},
      // Slices of one allocation never overlap where one is written.
      .input = {.parameter = "const {type}* __restrict__ {name}"},
      .output = {.parameter = "{type}* __restrict__ {name}"},
      .fault_flag = {.parameter = "{type}* {name}"},
      .dim = {.parameter = "{type} {name}"},
      .shared = {.local = "__shared__ {type} {name}[{size}] __attribute__((aligned(16)));"},
      .kernel = kKernel,
      .parameter_vector = "*({type}*)&{name}[{index}]",
      .shared_vector = "*({type}*)&{name}[{index}]",
      .make_vector = "{type}{{{elements}}}",
      .coordinates = {"__builtin_amdgcn_workitem_id_x()", "__builtin_amdgcn_workgroup_id_x()",
                      "__builtin_amdgcn_workgroup_id_y()", "__builtin_amdgcn_workgroup_id_z()"},
      .barrier = "barrier();",
      .shuffle = "shuffle_xor({value}, {distance})",
      .set_fault = "__atomic_store_n({name}, 1u, __ATOMIC_RELAXED);",
      .intrinsics = {{sdk::kDotSignedBytes, "dot_signed_bytes({operands})"},
                     {sdk::kDotBits, "(__builtin_popcount({0} & {1}) + {2})"}},
  };
}

}  // namespace

std::string print_hip(std::span<const loop::Kernel> kernels, const MatrixCores& cores) {
  sdk::Dialect dialect = hip();
  add_matrix_intrinsics(dialect);
  std::string source = kPreamble + cores.prelude;
  for (size_t entry = 0; entry < kernels.size(); ++entry) {
    source += sdk::print_kernel(kernels[entry], sdk::KernelImages::kernel_name(entry), dialect);
  }
  return source + "\n}  // namespace tenon\n";
}

}  // namespace tenon::rocm
