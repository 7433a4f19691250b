#include "codegen/msl.h"

#include "bindings.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/kernel_images.h"
#include "tenon/sdk/printer/printer.h"
#include "tenon/sdk/word_products.h"

namespace tenon::metal {
namespace {

constexpr const char* kPreamble = "#include <metal_stdlib>\nusing namespace metal;\n";

static_assert(kDimsSlot == 30 && kSimdWidth == 32, "the patterns below spell these out");

constexpr const char* kKernel = R"(
[[max_total_threads_per_threadgroup({threads})]]
kernel void {name}({parameters},
    constant int* dims [[buffer(30)]],
    uint3 group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]],
    uint simd_index [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {{
{locals}{body}}}
)";

std::map<std::string, std::string> intrinsics() {
  using namespace sdk::gpu;
  const std::string from = "[{1}], (const threadgroup half*){0}, 2 * {2}, ulong2(0, 0), {3})";
  return {
      {sdk::kDotBits, "(popcount({0} & {1}) + {2})"},
      {kHoldFragments, "simdgroup_half8x8 left[{0}], right[{1}]; simdgroup_float8x8 sums[{2}]"},
      {kClearSums, "sums[{0}] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f)"},
      {kLoadLeft, "simdgroup_load(left" + from},
      {kLoadRight, "simdgroup_load(right" + from},
      {kAddProduct, "simdgroup_multiply_accumulate(sums[{2}], left[{0}], right[{1}], sums[{2}])"},
      {kStoreSums, "simdgroup_store(sums[{1}], {0}, {2})"},
  };
}

sdk::Dialect msl(const loop::Kernel& kernel) {
  // Which threads share a SIMD-group is up to Metal, so those that work together are numbered by
  // it.
  const char* thread =
      sdk::gpu::relies_on_subgroups(kernel) ? "(simd_index * 32u + lane)" : "thread_index";
  return {
      .types = {{DType::Bool, {"bool"}},
                {DType::I8, {"int8_t"}},
                {DType::U8, {"uint8_t"}},
                {DType::I16, {"short"}},
                {DType::U16, {"ushort", "", "ushort"}},
                {DType::I32, {"int", "", "int"}},
                {DType::U32, {"uint", "u", "uint", "as_type<uint>({0})"}},
                {DType::I64, {"long", "l"}},
                {DType::U64, {"ulong", "ul"}},
                {DType::F32, {"float", "f", "float", "as_type<float>({0})"}}},
      .widen_float16 = "(float)as_type<half>((ushort){0})",
      .narrow_float16 = "as_type<ushort>((half){0})",
      .float_operations = {{Op::MulAdd, "fma({0}, {1}, {2})"}},
      .input = {.parameter = "const device {type}* {name} [[buffer({slot})]]"},
      .output = {.parameter = "device {type}* {name} [[buffer({slot})]]"},
      .fault_flag = {.parameter = "device atomic_uint* {name} [[buffer({slot})]]"},
      .dim = {.local = "const {type} {name} = dims[{slot}];"},
      .shared = {.local = "threadgroup {type} {name}[{size}] __attribute__((aligned(16)));"},
      .kernel = kKernel,
      .parameter_vector = "*(device {type}*)&{name}[{index}]",
      .shared_vector = "*(threadgroup {type}*)&{name}[{index}]",
      .coordinates = {thread, "group.x", "group.y", "group.z"},
      .barrier = "threadgroup_barrier(mem_flags::mem_threadgroup);",
      .shuffle = "simd_shuffle_xor({value}, (ushort){distance})",
      .set_fault = "atomic_store_explicit({name}, 1u, memory_order_relaxed);",
      .intrinsics = intrinsics(),
  };
}

}  // namespace

std::string print_msl(std::span<const loop::Kernel> kernels) {
  std::string source = kPreamble;
  for (size_t entry = 0; entry < kernels.size(); ++entry) {
    const loop::Kernel& kernel = kernels[entry];
    if (kernel.dims.size() > kMostDims) {
      fail("a Metal kernel takes at most {} dims, not {}; fix some with --dim", kMostDims,
           kernel.dims.size());
    }
    source += sdk::print_kernel(kernel, sdk::KernelImages::kernel_name(entry), msl(kernel));
  }
  return source;
}

}  // namespace tenon::metal
