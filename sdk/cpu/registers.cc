#include "tenon/sdk/cpu/registers.h"

#include "tenon/sdk/cpu/dot_products.h"

namespace tenon::cpu {

RegisterTile::RegisterTile(loop::Builder& b, DType dtype, int64_t rows, int64_t vectors,
                           Scalar start)
    : b_(b),
      rows_(rows),
      vectors_(vectors),
      sums_(b.allocate(loop::Scope::Register, dtype, rows * vectors)) {
  for_each([&](int64_t row, int64_t vector) { set(row, vector, b.literal(dtype, start)); });
}

void RegisterTile::add_products(const std::function<loop::Value(int64_t)>& left,
                                const std::function<loop::Value(int64_t)>& right,
                                sdk::Words words) const {
  std::vector<loop::Value> across(vectors_);
  for (int64_t vector = 0; vector < vectors_; ++vector) across[vector] = right(vector);
  for (int64_t row = 0; row < rows_; ++row) {
    const loop::Value element = left(row);
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      set(row, vector, sdk::multiply_add(b_, words, element, across[vector], get(row, vector)));
    }
  }
}

// A last row without a partner takes its steps one by one.
void RegisterTile::add_matrices(const AtStep& left, const AtStep& right) const {
  for_each([&](int64_t row, int64_t vector) {
    if (row % 2 == 1) return;
    if (row + 1 == rows_) {
      for (const int64_t step : {0, 1}) {
        set(row, vector,
            sdk::multiply_add(b_, sdk::Words::SignedBytes, left(row, step), right(vector, step),
                              get(row, vector)));
      }
      return;
    }
    const std::vector<loop::Value> sums =
        b_.intrinsic(kDotMatrices, {DType::I32, DType::I32},
                     {left(row, 0), left(row, 1), left(row + 1, 0), left(row + 1, 1),
                      right(vector, 0), right(vector, 1), get(row, vector), get(row + 1, vector)});
    set(row, vector, sums[0]);
    set(row + 1, vector, sums[1]);
  });
}

void RegisterTile::separate_rows() const {
  for_each([&](int64_t row, int64_t vector) {
    if (row % 2 == 0) return;
    const std::vector<loop::Value> sums = b_.intrinsic(kSeparateRows, {DType::I32, DType::I32},
                                                       {get(row - 1, vector), get(row, vector)});
    set(row - 1, vector, sums[0]);
    set(row, vector, sums[1]);
  });
}

void RegisterTile::add_halves() const {
  for_each([&](int64_t row, int64_t vector) {
    set(row, vector, b_.intrinsic(sdk::kAddHalves, {DType::F32}, {get(row, vector)})[0]);
  });
}

void RegisterTile::for_each(const std::function<void(int64_t, int64_t)>& body) const {
  for (int64_t i = 0; i < rows_ * vectors_; ++i) body(i / vectors_, i % vectors_);
}

loop::Value RegisterTile::get(int64_t row, int64_t vector) const {
  return b_.load(sums_, (row * vectors_) + vector);
}

void RegisterTile::set(int64_t row, int64_t vector, loop::Value value) const {
  b_.store(sums_, (row * vectors_) + vector, value);
}

void in_runs(loop::Builder& b, const Dim& extent, int64_t length, const loop::Builder::Body& body) {
  const Dim runs = floor_div(extent, length);
  b.serial("k", Shape{runs, length}, [&](const Index& at) { body(at[0] * length + at[1]); });
  b.serial("k", mod(extent, length), [&](const Dim& i) { body(runs * length + i); });
}

void unrolled(loop::Builder& b, const Dim& extent, int64_t factor, const loop::Builder::Body& body,
              const loop::Builder::Body& start_pass) {
  const Dim passes = floor_div(extent, factor);
  b.serial("k", passes, [&](const Dim& pass) {
    start_pass(pass * factor);
    for (int64_t i = 0; i < factor; ++i) body(pass * factor + i);
  });
  b.serial("k", mod(extent, factor), [&](const Dim& i) { body(passes * factor + i); });
}

loop::Value combine_lanes(loop::Builder& b, loop::BufferId buffer, int64_t lanes,
                          const std::function<loop::Value(loop::Value, loop::Value)>& combine) {
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    b.vector(half, half, [&](const Dim& lane) {
      const loop::Value upper = b.load(buffer, lane + half);
      b.store(buffer, lane, combine(b.load(buffer, lane), upper));
    });
  }
  return b.load(buffer, 0);
}

}  // namespace tenon::cpu
