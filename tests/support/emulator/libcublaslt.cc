// Stands in for cuBLASLt, by its documentation. Its work goes to the stand-in for the driver.
#include <dlfcn.h>

#include <cmath>
#include <cstring>
#include <numbers>

#include "driver.h"
#include "tenon/abi/short_float.h"

namespace tenon::emulator {
namespace {

// Values of cublasStatus_t, cudaDataType and cublasLtEpilogue_t.
constexpr int kSuccess = 0;
constexpr int kInvalidValue = 7;
constexpr int kFloat32 = 0;
constexpr int kFloat16 = 2;
constexpr uint32_t kBias = 4;
constexpr uint32_t kGelu = 32;

// Column-major.
struct Layout {
  int type;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int32_t batch = 1;
  int64_t batch_offset = 0;

  size_t element_bytes() const { return type == kFloat32 ? 4 : 2; }
};

struct Matmul {
  int32_t transposes_a = 0;
  int32_t transposes_b = 0;
  uint32_t epilogue = 1;
  uint64_t bias = 0;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = 7;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

// An algorithm is as demanding as its preference allows.
struct Heuristic {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int state;
};

int refuse(std::string_view why) {
  report(why);
  return kInvalidValue;
}

template <typename Field>
int assign(Field& field, const void* value, size_t bytes) {
  if (bytes != sizeof field) return refuse("an attribute has another size");
  std::memcpy(&field, value, bytes);
  return kSuccess;
}

class Matrices {
 public:
  Matrices(const DeviceMemory& memory, uint64_t address, const Layout& layout)
      : layout_(layout),
        data_(memory.resolve(address, offset(layout.batch - 1, layout.rows, layout.columns - 1))) {}

  float get(int64_t batch, int64_t row, int64_t column) const {
    const std::byte* place = data_ + offset(batch, row, column);
    if (layout_.type == kFloat32) return *reinterpret_cast<const float*>(place);
    if (layout_.type == kFloat16) return *reinterpret_cast<const Float16*>(place);
    return *reinterpret_cast<const BFloat16*>(place);
  }

  void set(int64_t batch, int64_t row, int64_t column, float value) const {
    std::byte* place = data_ + offset(batch, row, column);
    if (layout_.type == kFloat32) {
      *reinterpret_cast<float*>(place) = value;
    } else if (layout_.type == kFloat16) {
      *reinterpret_cast<Float16*>(place) = Float16(value);
    } else {
      *reinterpret_cast<BFloat16*>(place) = BFloat16(value);
    }
  }

 private:
  size_t offset(int64_t batch, int64_t row, int64_t column) const {
    return ((batch * layout_.batch_offset) + (column * layout_.pitch) + row) *
           layout_.element_bytes();
  }

  Layout layout_;
  std::byte* data_;
};

// D = epilogue(alpha op(A) op(B) + beta C).
struct Multiplication {
  Matmul matmul;
  float alpha;
  float beta;
  std::array<uint64_t, 4> addresses;
  std::array<Layout, 4> layouts;
  uint64_t workspace;
  size_t workspace_bytes;

  int64_t depth() const { return matmul.transposes_a != 0 ? layouts[0].rows : layouts[0].columns; }

  bool has_matching_shapes() const {
    const auto& [a, b, c, d] = layouts;
    const auto is = [&](const Layout& layout, int32_t transposes, int64_t rows, int64_t columns) {
      if (transposes != 0) std::swap(rows, columns);
      return layout.rows == rows && layout.columns == columns && layout.batch == d.batch &&
             layout.type == d.type;
    };
    return is(a, matmul.transposes_a, d.rows, depth()) &&
           is(b, matmul.transposes_b, depth(), d.columns) && is(c, 0, d.rows, d.columns);
  }

  void operator()(const DeviceMemory& memory) const {
    std::memset(memory.resolve(workspace, workspace_bytes), kPoison, workspace_bytes);
    const Matrices a(memory, addresses[0], layouts[0]);
    const Matrices b(memory, addresses[1], layouts[1]);
    const Matrices c(memory, addresses[2], layouts[2]);
    const Matrices d(memory, addresses[3], layouts[3]);
    const Layout& result = layouts[3];
    for (int64_t n = 0; n < result.batch * result.rows * result.columns; ++n) {
      const int64_t i = n % result.rows;
      const int64_t j = n / result.rows % result.columns;
      const int64_t batch = n / result.rows / result.columns;
      float sum = 0;
      for (int64_t k = 0; k < depth(); ++k) {
        sum += (matmul.transposes_a != 0 ? a.get(batch, k, i) : a.get(batch, i, k)) *
               (matmul.transposes_b != 0 ? b.get(batch, j, k) : b.get(batch, k, j));
      }
      sum = (alpha * sum) + (beta != 0 ? beta * c.get(batch, i, j) : 0);
      if ((matmul.epilogue & kBias) != 0) {
        sum += Matrices(memory, matmul.bias, {result.type, result.rows, 1, 0}).get(0, i, 0);
      }
      if ((matmul.epilogue & kGelu) != 0) {
        const double inner = std::sqrt(2 / std::numbers::pi) * (sum + (0.044715 * sum * sum * sum));
        sum = static_cast<float>(0.5 * sum * (1 + std::tanh(inner)));
      }
      d.set(batch, i, j, sum);
    }
  }
};

int submit(void* stream, const DeviceWork& work) {
  static const auto to_driver = reinterpret_cast<Status (*)(const char*, void*, const DeviceWork&)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "emulator_submit"));
  return to_driver("cublasLtMatmul", stream, work) == Status::Success ? kSuccess : kInvalidValue;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int cublasLtCreate(void** handle) {
  static int library = 0;
  *handle = &library;
  return kSuccess;
}

const char* cublasLtGetStatusString(int status) {
  return status == kSuccess ? "success" : "an invalid value was used as an argument";
}

int cublasLtMatrixLayoutCreate(Layout** layout, int type, int64_t rows, int64_t columns,
                               int64_t pitch) {
  if (pitch < rows) return refuse("the leading dimension is less than the rows");
  *layout = new Layout{type, rows, columns, pitch};
  return kSuccess;
}

int cublasLtMatrixLayoutDestroy(Layout* layout) {
  delete layout;
  return kSuccess;
}

int cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute, const void* value,
                                     size_t bytes) {
  switch (attribute) {
    case 5: return assign(layout->batch, value, bytes);
    case 6: return assign(layout->batch_offset, value, bytes);
    default: return refuse("a layout's attribute is not emulated");
  }
}

int cublasLtMatmulDescCreate(Matmul** matmul, int /*sums*/, int scales) {
  if (scales != kFloat32) return refuse("only float32 scales are emulated");
  *matmul = new Matmul;
  return kSuccess;
}

int cublasLtMatmulDescDestroy(Matmul* matmul) {
  delete matmul;
  return kSuccess;
}

int cublasLtMatmulDescSetAttribute(Matmul* matmul, int attribute, const void* value, size_t bytes) {
  switch (attribute) {
    case 3: return assign(matmul->transposes_a, value, bytes);
    case 4: return assign(matmul->transposes_b, value, bytes);
    case 7: return assign(matmul->epilogue, value, bytes);
    case 8: return assign(matmul->bias, value, bytes);
    default: return refuse("a product's attribute is not emulated");
  }
}

int cublasLtMatmulPreferenceCreate(Preference** preference) {
  *preference = new Preference;
  return kSuccess;
}

int cublasLtMatmulPreferenceDestroy(Preference* preference) {
  delete preference;
  return kSuccess;
}

int cublasLtMatmulPreferenceSetAttribute(Preference* preference, int attribute, const void* value,
                                         size_t bytes) {
  if (attribute == 1) return assign(preference->workspace_bytes, value, bytes);
  if (attribute == 3) return assign(preference->reduction_schemes, value, bytes);
  if (attribute < 5 || attribute > 8) return refuse("a preference is not emulated");
  return assign(preference->alignments[attribute - 5], value, bytes);
}

// With EMULATOR_FLAW=no-algorithm it finds none.
int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, Matmul* /*matmul*/, Layout* /*a*/,
                                   Layout* /*b*/, Layout* /*c*/, Layout* /*d*/,
                                   Preference* preference, int /*wanted*/, Heuristic* results,
                                   int* found) {
  log_call(__func__);
  const auto& [a, b, c, d] = preference->alignments;
  *results = {{a, b, c, d, preference->workspace_bytes}, preference->workspace_bytes, kSuccess};
  *found = setting("FLAW", "") == "no-algorithm" ? 0 : 1;
  return kSuccess;
}

int cublasLtMatmul(void* /*handle*/, const Matmul* matmul, const float* alpha, uint64_t a,
                   const Layout* a_layout, uint64_t b, const Layout* b_layout, const float* beta,
                   uint64_t c, const Layout* c_layout, uint64_t d, const Layout* d_layout,
                   const uint64_t* algorithm, uint64_t workspace, size_t workspace_bytes,
                   void* stream) {
  const Multiplication work{
      *matmul,   *alpha,         *beta, {a, b, c, d}, {*a_layout, *b_layout, *c_layout, *d_layout},
      workspace, workspace_bytes};
  if (!work.has_matching_shapes()) return refuse("the matrices' shapes or types do not match");
  for (size_t i = 0; i < work.addresses.size(); ++i) {
    if (work.addresses[i] % algorithm[i] != 0) return refuse("a matrix is misaligned");
  }
  if (workspace % 256 != 0 || workspace_bytes < algorithm[4]) {
    return refuse("the workspace is misaligned or too small");
  }
  return submit(stream, work);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::emulator
