// Resizing images. Coordinates are computed in float32, as in the runtimes that models are checked
// against: which pixel is nearest can depend on that rounding.
#pragma once

#include <optional>

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

// The words are those of ONNX's Resize.
struct ResizeMethod {
  std::string mode;
  std::string coordinates = "asymmetric";
  // Empty rounds down to enlarge and up to shrink.
  std::string rounding;
  double cubic_coefficient = -0.75;
  bool excludes_outside = false;
  bool antialiases = false;
  // What a crop reads outside the image.
  double outside = 0;
};

struct AxisChange {
  int64_t axis = 0;
  Dim from;
  Dim to;
  // None where it is to / from.
  std::optional<double> scale;
  // The start and the end of a crop, as shares of the axis.
  std::optional<std::pair<Value, Value>> crop;
  // A scale that only the run knows.
  std::optional<Value> given_scale;

  double constant_scale() const {
    if (given_scale) fail("this mode needs its scales while compiling; fix them with --bind");
    return scale ? *scale : static_cast<float>(to.constant()) / static_cast<float>(from.constant());
  }
};

Value resize(Value x, const ResizeMethod& method, std::vector<AxisChange> changes);

}  // namespace tenon::frontend
