// When Winograd's algorithm may stand in for a 3x3 convolution.
//
// It mixes all the pixels of a tile, so each output carries a rounding error in proportion to the
// largest of them, inside its own window or not. A target must therefore do both of these:
// - refuse weights that `has_trained_filters` does not accept;
// - after each tile, weigh each output pixel by the sum over the filters of |result| times that
//   filter's `unit_factor`, and redo the tile directly unless all are finite and within
//   `kWidestTileRange` of each other.
//
// The constants are also valid C++17, for a runtime half.
#pragma once

namespace tenon {
class Tensor;
}

namespace tenon::sdk {

// A tile's error is about 2e-6 of its heaviest pixel.
inline constexpr float kWidestTileRange = 32;

// What brings a filter's results to the scale of the others', from its largest absolute weight.
inline float unit_factor(float largest_weight) {
  return largest_weight < 1e-30F ? 0 : 1 / largest_weight;
}

// For f32 weights [3, 3, C, F]. A designed filter (ir/exactness.h) needs exact sums, and one that
// ignores a tap or most channels must not see them at all.
bool has_trained_filters(const Tensor& weights);

}  // namespace tenon::sdk
