// Non-maximum suppression of boxes.
#pragma once

#include "tenon/sdk/frontend/known_values.h"

namespace tenon::frontend {

struct Suppression {
  // Whether a box is a centre and sizes, and not two corners.
  bool is_centred = false;
  // Of each class.
  Dim most;
  // Scalars. A box goes if its intersection over union with a better one exceeds `overlap`, or its
  // score does not exceed `least_score`.
  Value overlap;
  std::optional<Value> least_score;
};

// From boxes [batches, N, 4] and scores [batches, classes, N], an I64 row of (batch, class, box)
// for each box that stays, the best of a class first. Their number is a dim that is named by
// `source`.
Value suppress_boxes(KnownValues& values, const std::string& source, Value boxes, Value scores,
                     const Suppression& method);

}  // namespace tenon::frontend
