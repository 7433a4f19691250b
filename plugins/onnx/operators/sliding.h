// Reading how an operator's window slides. ONNX's images are [N, C, S...], and the IR's are
// [N, S..., C].
#pragma once

#include "operators/operators.h"
#include "tenon/sdk/frontend/images.h"

namespace tenon::onnx {

// The first input, channels-last.
Value image_input(Call& call);

// An attribute of `count` values, which default to the `least` that they may be.
Ints per_axis(Call& call, std::string_view name, size_t count, int64_t least);
std::string auto_pad(Call& call);
// With the explicit padding only.
Sliding read_sliding(Call& call, Value image, const Ints& sizes);
Sliding padded_sliding(Call& call, Value image, const Ints& sizes);

void split_padding(Sliding& sliding, size_t i, const Dim& total, bool more_after);
// Returns `result`, unless no window fits in the image.
Value require_windows(Call& call, Value result, Value image);

}  // namespace tenon::onnx
