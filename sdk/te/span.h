// The values that an index takes while some loops run and the others stand still.
#pragma once

#include "tenon/ir/te/nodes.h"

namespace tenon::te {

// Holds all the values, and may hold more.
struct Span {
  Dim low;
  Dim high;
  // No value exceeds `low` by more. It may be tighter than the bounds of high - low.
  int64_t width = 0;
};

// Each symbol of `moving` runs over [0, its extent).
Span span_of(const Dim& index, const Extents& moving);

// True only where that is certain.
bool never_negative(const Dim& index, const Extents& moving);

}  // namespace tenon::te
