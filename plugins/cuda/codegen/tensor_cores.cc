#include "codegen/tensor_cores.h"

#include "tenon/sdk/gpu/async_copies.h"
#include "tenon/sdk/gpu/matrix_unit.h"

namespace tenon::cuda {

std::map<std::string, std::string> tensor_core_intrinsics() {
  using namespace sdk::gpu;
  std::map<std::string, std::string> intrinsics{{kAwaitCopies, "await_copies<{operands}>()"},
                                                {kLargerNumber, "fmaxf({operands})"}};
  for (const std::string& name : std::initializer_list<std::string>{
           multiply_fragments(DType::F16), multiply_fragments(DType::BF16),
           multiply_fragments(DType::F32), multiply_fragments(DType::I32), narrow_pair(DType::F16),
           narrow_pair(DType::BF16), kQuickExp2, kGroupCopies}) {
    intrinsics[name] = name + "({operands})";
  }
  for (const std::string name : {kLoadBlocks, kLoadTransposedBlocks, kCopy4Bytes, kCopy16Bytes}) {
    intrinsics[name] = name + "<{offset}>({operands})";
  }
  return intrinsics;
}

// The PTX is for the device alone. A compiler for the host must be given the functions.
std::string_view tensor_core_prelude() {
  return R"(#ifdef __CUDA_ARCH__
#define INLINE __device__ __forceinline__

INLINE unsigned char* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return bytes;
}

INLINE unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

#define COPY(name, kind, bytes) \
  template <int kOffset> \
  INLINE void name(void* to, const void* from, bool exists) { \
    asm volatile("cp.async." kind ".shared.global [%0 + %3], [%1], " #bytes ", %2;" \
                 :: "r"(shared_address(to)), "l"(from), "r"(exists ? bytes : 0), "n"(kOffset)); \
  }
COPY(copy_4_bytes, "ca", 4)
COPY(copy_16_bytes, "cg", 16)

INLINE void group_copies() { asm volatile("cp.async.commit_group;"); }

template <int kNewest>
INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(kNewest) : "memory");
}

#define LOAD_BLOCKS(name, kind) \
  template <int kOffset> \
  INLINE uint4 name(const void* row) { \
    uint4 words; \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4 + %5];" \
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) \
                 : "r"(shared_address(row)), "n"(kOffset)); \
    return words; \
  }
LOAD_BLOCKS(load_blocks, "")
LOAD_BLOCKS(load_transposed_blocks, ".trans")

INLINE unsigned as_it_is(unsigned word) { return word; }

INLINE unsigned to_tf32(unsigned word) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
  return word;
}

#define MULTIPLY(name, shape, type, factor) \
  INLINE float4 name(unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, \
                     unsigned b1, float c0, float c1, float c2, float c3) { \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 " \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) \
                 : "r"(factor(a0)), "r"(factor(a1)), "r"(factor(a2)), "r"(factor(a3)), \
                   "r"(factor(b0)), "r"(factor(b1))); \
    return make_float4(c0, c1, c2, c3); \
  }
MULTIPLY(multiply_f16, "m16n8k16", "f16", as_it_is)
MULTIPLY(multiply_bf16, "m16n8k16", "bf16", as_it_is)
MULTIPLY(multiply_f32, "m16n8k8", "tf32", to_tf32)

INLINE int4 multiply_bytes(unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0,
                           unsigned b1, int c0, int c1, int c2, int c3) {
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+r"(c0), "+r"(c1), "+r"(c2), "+r"(c3)
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  return make_int4(c0, c1, c2, c3);
}

#define NARROW(name, type) \
  INLINE unsigned name(float low, float high) { \
    unsigned word; \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low)); \
    return word; \
  }
NARROW(narrow_to_f16_pair, "f16")
NARROW(narrow_to_bf16_pair, "bf16")

INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

)";
}

}  // namespace tenon::cuda
