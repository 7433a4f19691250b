// The sizes that templates are tuned for. None bounds an open size.
#pragma once

#include <algorithm>

#include "tenon/ir/dim.h"

namespace tenon::sdk {

// For a number of independent pieces of work, of which there may well be only one.
inline int64_t typical_count(const Dim& count) { return std::max<int64_t>(count.typical(), 1); }

// For an axis that is tiled. A tile that suits a short one would be slow on every other.
inline int64_t typical_length(const Dim& length) {
  constexpr int64_t kLeastOpenLength = 128;
  if (!length.is_open()) return typical_count(length);
  return std::max<int64_t>(std::min(std::max(length.typical(), kLeastOpenLength), length.most()),
                           1);
}

}  // namespace tenon::sdk
