// Rounding a layer's weights.
#pragma once

#include "tenon/recipe/layers.h"
#include "tenon/recipe/recipe.h"
#include "tenon/sdk/frontend/packed_weights.h"

namespace tenon::recipe {

// The weights are multiplied by the choice's smoothing first. `mean_error` is empty if it has no
// mean, and otherwise says how much too large each column's result is at that mean.

struct Int8Weights {
  // I8 [rows, columns], and F32 [columns].
  Tensor codes;
  Tensor scales;
  std::vector<float> mean_error;
};
// With `limits_pairs`, no two neighbours along the depth add up to more than 128, so that x86's
// byte multiplication cannot saturate without VNNI.
Int8Weights round_to_int8(const Weights& weights, const Choice& choice, bool limits_pairs);

struct BlockWeights {
  // Its depth is the weights' rows, and zeros up to a whole block.
  frontend::PackedMatrix matrix;
  std::vector<float> mean_error;
};
// With a float16 scale for each block.
BlockWeights round_in_blocks(const Weights& weights, const Choice& choice, int64_t bits);

// As std::rint for a small number, but with no call. The sum has no bits after the point.
inline float nearest_whole(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

// One of a choice's lists at a channel.
inline float at_channel(const std::vector<float>& list, int64_t channel, float otherwise) {
  return list.empty() ? otherwise : list[channel];
}

}  // namespace tenon::recipe
