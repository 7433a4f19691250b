// Op::Cast on one element.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "tenon/abi/short_float.h"

namespace tenon {

template <typename To, typename From>
To cast_element(From value) {
  if constexpr (ShortFloatElement<From>) return cast_element<To, float>(value);
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace tenon
