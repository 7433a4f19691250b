// The C++ types of float16 and bfloat16 elements. They only convert: arithmetic is done on floats.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon {

// `kDigits` counts the significand's bits, the hidden one included.
template <int kDigits>
class ShortFloat {
 public:
  ShortFloat() = default;
  // Rounds to float, and then to the nearest value, with ties to even.
  template <typename Number>
  explicit constexpr ShortFloat(Number value) : bits_(narrow(static_cast<float>(value))) {}

  constexpr operator float() const {
    if constexpr (kIsBrain) return std::bit_cast<float>(uint32_t{bits_} << 16);
    const uint32_t size = bits_ & 0x7fffU;
    const uint32_t rebiased = (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
    const float magnitude =
        size < 0x400 ? static_cast<float>(size) * 0x1p-24F : std::bit_cast<float>(rebiased);
    return size == bits_ ? magnitude : -magnitude;
  }

 private:
  static constexpr bool kIsBrain = kDigits == 8;

  static constexpr uint16_t narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t size = bits & 0x7fffffffU;
    const uint32_t sign = (bits ^ size) >> 16;
    if (size > 0x7f800000) return sign | (kIsBrain ? 0x7fc0 : 0x7e00);
    if constexpr (kIsBrain) return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    if (size >= 0x47800000) return sign | 0x7c00;
    if (size >= 0x38800000) return sign | ((size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13);
    // Beside 0.5, a float's last bit is worth as much as that of a subnormal result.
    return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000);
  }

  uint16_t bits_;
};

using Float16 = ShortFloat<11>;
using BFloat16 = ShortFloat<8>;

template <typename T>
concept ShortFloatElement = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <typename T>
concept FloatElement = std::is_floating_point_v<T> || ShortFloatElement<T>;

}  // namespace tenon

template <int kDigits>
struct std::numeric_limits<tenon::ShortFloat<kDigits>> {
  static constexpr int digits = kDigits;
  static constexpr tenon::ShortFloat<kDigits> epsilon() {
    return tenon::ShortFloat<kDigits>(1.0F / (1U << (kDigits - 1)));
  }
};
