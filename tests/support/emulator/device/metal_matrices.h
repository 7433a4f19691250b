// SIMD-group matrices. Part of metal_stdlib.
#pragma once

namespace tenon::emulator {

// Which two elements a lane holds is unspecified. They are scattered, so that no kernel can count
// on it.
inline unsigned matrix_element(unsigned lane, unsigned item) { return (lane * 2 + item) * 27 % 64; }

struct MatrixPlace {
  const void* start;
  unsigned long pitch;
};

inline void require_one_place(MatrixPlace* const* lanes, unsigned count) {
  if (count != 32) __builtin_trap();
  for (unsigned i = 0; i < count; ++i) {
    if (lanes[i]->start != lanes[0]->start || lanes[i]->pitch != lanes[0]->pitch) __builtin_trap();
  }
}

struct MatrixOperands {
  float a[2], b[2], c[2];
};

inline void multiply_matrices(MatrixOperands* const* lanes, unsigned count) {
  if (count != 32) __builtin_trap();
  float a[64], b[64];
  for (unsigned i = 0; i < 64; ++i) {
    a[matrix_element(i / 2, i % 2)] = lanes[i / 2]->a[i % 2];
    b[matrix_element(i / 2, i % 2)] = lanes[i / 2]->b[i % 2];
  }
  for (unsigned i = 0; i < 64; ++i) {
    const unsigned at = matrix_element(i / 2, i % 2);
    for (unsigned k = 0; k < 8; ++k)
      lanes[i / 2]->c[i % 2] += a[at / 8 * 8 + k] * b[k * 8 + at % 8];
  }
}

}  // namespace tenon::emulator

namespace metal {

template <typename T>
struct simdgroup_matrix {
  T own[2];
};
using simdgroup_half8x8 = simdgroup_matrix<half>;
using simdgroup_float8x8 = simdgroup_matrix<float>;

struct ulong2 {
  ulong2(ulong first, ulong second) : x(first), y(second) {}
  ulong x, y;
};

template <typename T, int kColumns, int kRows>
simdgroup_matrix<T> make_filled_simdgroup_matrix(T value) {
  static_assert(kColumns == 8 && kRows == 8);
  return {{value, value}};
}

template <typename T>
void simdgroup_load(simdgroup_matrix<T>& matrix, const T* from, ulong pitch, ulong2 origin,
                    bool transposes, int line = __builtin_LINE()) {
  using namespace tenon::emulator;
  from += origin.y * pitch + origin.x;
  MatrixPlace place{from, pitch};
  collective<require_one_place>(place, line);
  for (unsigned item = 0; item < 2; ++item) {
    const unsigned at = matrix_element(lane(), item), row = at / 8, column = at % 8;
    __builtin_memcpy(&matrix.own[item],
                     from + (transposes ? column * pitch + row : row * pitch + column), sizeof(T));
  }
}

template <typename T>
void simdgroup_store(simdgroup_matrix<T> matrix, T* to, ulong pitch, int line = __builtin_LINE()) {
  using namespace tenon::emulator;
  MatrixPlace place{to, pitch};
  collective<require_one_place>(place, line);
  for (unsigned item = 0; item < 2; ++item) {
    const unsigned at = matrix_element(lane(), item);
    to[at / 8 * pitch + at % 8] = matrix.own[item];
  }
}

inline void simdgroup_multiply_accumulate(simdgroup_float8x8& d, simdgroup_half8x8 a,
                                          simdgroup_half8x8 b, simdgroup_float8x8 c,
                                          int line = __builtin_LINE()) {
  using namespace tenon::emulator;
  MatrixOperands record{{a.own[0], a.own[1]}, {b.own[0], b.own[1]}, {c.own[0], c.own[1]}};
  collective<multiply_matrices>(record, line);
  d = {{record.c[0], record.c[1]}};
}

}  // namespace metal
