// Taking indices and shapes apart, and putting them together.
#pragma once

#include "tenon/ir/shape.h"

namespace tenon::sdk {

inline Index extended(Index index, const Index& more) {
  index.insert(index.end(), more.begin(), more.end());
  return index;
}

// All but the last `dropped` axes.
inline Shape leading(const Shape& shape, int64_t dropped) {
  return {shape.begin(), shape.end() - dropped};
}

}  // namespace tenon::sdk
