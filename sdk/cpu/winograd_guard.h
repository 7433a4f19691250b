// The test of a Winograd tile's range, and the direct form for a tile that fails it. See
// sdk/winograd.h.
#pragma once

#include "tenon/sdk/cpu/templates.h"

namespace tenon::cpu {

// Writes the code for one tile of `side` by `side` output pixels, the first of which is `corner`.
class TileGuard {
 public:
  // The constants that every tile reads.
  struct Filters {
    Filters(sdk::ProgramBuilder& program, const Tensor& weights);

    sdk::Storage taps;
    sdk::Storage unit_factors;
  };

  TileGuard(sdk::KernelWriter& writer, const Filters& filters, int64_t lanes, int64_t side,
            Index corner);

  // In a vector loop over the filters, for each result that lies in the image.
  void weigh(int64_t y, int64_t x, const Dim& filter, const Dim& lane, loop::Value result) const;
  // After that loop. It overwrites results.
  void redo_if_spoiled() const;

 private:
  void convolve(const Index& pixel) const;

  sdk::KernelWriter& writer_;
  loop::Builder& b_;
  const Filters& filters_;
  int64_t lanes_;
  int64_t side_;
  Index corner_;
  // [pixel, lane]
  loop::BufferId partial_weights_;
};

// An element of the convolution's input, by its place in the padded image.
loop::Value read_padded_input(sdk::KernelWriter& writer, Index at);

}  // namespace tenon::cpu
