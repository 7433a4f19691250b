// What convolutions and pools have in common in every format. An image is [N, S..., C] unless a
// comment says otherwise.
#pragma once

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

// From and to [N, C, S...].
Value channels_last(Value x);
Value channels_first(Value x);
// A convolution's weights, from [filters, C / groups, K...] to the IR's order.
Value filters_last(Value weights);

// The distance that a window spans along spatial axis `i`.
Dim extent(const Sliding& sliding, size_t i);
// "Ceil mode": there is one more window where that one starts before the image ends.
Sliding with_partial_windows(Value image, Sliding sliding);
// How many taps of each window fall on the image, or on its padding too if that counts. What
// partial windows add, which is the difference between the two slidings, never counts.
Value window_counts(Value image, const Sliding& padded, Sliding sliding, bool counts_padding);
// The row-major position, among the image's pixels, of the first tap that holds each maximum.
Value places_of_maxima(Value image, Value maxima, const Sliding& sliding);

// These two give an image of spatial `sizes`, which starts after the sliding's low padding.
// The weights are [C, filters / groups, K...].
Value transposed_conv(Value x, Value weights, const Sliding& sliding, int64_t groups,
                      const Shape& sizes);
// Adds each of [N, O..., K..., C] to the pixel from which `windows` would have taken it.
Value add_up_windows(Value taps, const Sliding& sliding, const Shape& sizes);
// Adds each window's value to the pixel that places_of_maxima gave for it.
Value spread_to_maxima(Value values, Value places, const Sliding& sliding, const Shape& sizes);
// add_up_windows from [N, C * K..., O...] with the `places` O merged, to [N, C, S...].
Value add_up_columns(Value columns, const Shape& places, const Sliding& sliding,
                     const Shape& sizes);

}  // namespace tenon::frontend
