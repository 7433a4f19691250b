// Building blocks of inner loops.
#pragma once

#include "tenon/sdk/word_products.h"

namespace tenon::cpu {

// The running totals of a tile of results. It is made inside a vector loop, and each of a row's
// `vectors` is then one register.
class RegisterTile {
 public:
  RegisterTile(loop::Builder& b, DType dtype, int64_t rows, int64_t vectors, Scalar start = 0.0);

  // One step along K.
  void add_products(const std::function<loop::Value(int64_t row)>& left,
                    const std::function<loop::Value(int64_t vector)>& right,
                    sdk::Words words = sdk::Words::None) const;

  // Two steps of signed bytes. The sums are in the target's order until their rows are separated.
  using AtStep = std::function<loop::Value(int64_t index, int64_t step)>;
  void add_matrices(const AtStep& left, const AtStep& right) const;
  void separate_rows() const;
  // Makes numbers of the sums of sdk::Words::Halves.
  void add_halves() const;

  void for_each(const std::function<void(int64_t row, int64_t vector)>& body) const;
  loop::Value get(int64_t row, int64_t vector) const;
  void set(int64_t row, int64_t vector, loop::Value value) const;

 private:
  loop::Builder& b_;
  int64_t rows_;
  int64_t vectors_;
  loop::BufferId sums_;
};

// Runs `body` over [0, extent), with an inner loop over each run of `length`.
void in_runs(loop::Builder& b, const Dim& extent, int64_t length, const loop::Builder::Body& body);

// Runs `body` over [0, extent), `factor` times in each pass of the loop, after `start_pass`.
void unrolled(
    loop::Builder& b, const Dim& extent, int64_t factor, const loop::Builder::Body& body,
    const loop::Builder::Body& start_pass = [](const Dim&) {});

// Reduces the `lanes` elements of a register buffer, a power of two, to one, and spoils the buffer.
loop::Value combine_lanes(loop::Builder& b, loop::BufferId buffer, int64_t lanes,
                          const std::function<loop::Value(loop::Value, loop::Value)>& combine);

}  // namespace tenon::cpu
