#include "tenon/ir/lane_functions.h"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "tenon/abi/error.h"
#include "tenon/ir/cast.h"
#include "tenon/ir/tensor.h"

namespace tenon {
namespace {

// A Bool is handled as a byte, since a kernel may compute on memory that nothing has written.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// The type in which arithmetic on T neither overflows nor is promoted to a signed one.
template <typename T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

// Applies a formula that has no state and takes one, two or three elements.
template <typename Result, typename T, typename Formula>
LaneFunction over_lanes(Formula /*formula*/) {
  return [](void* result, const void* a, [[maybe_unused]] const void* b,
            [[maybe_unused]] const void* c, int64_t count) {
    auto* __restrict out = static_cast<Result*>(result);
    for (int64_t i = 0; i < count; ++i) {
      const auto at = [i](const void* operand) { return static_cast<const T*>(operand)[i]; };
      if constexpr (std::is_invocable_v<Formula, T>) {
        out[i] = static_cast<Result>(Formula{}(at(a)));
      } else if constexpr (std::is_invocable_v<Formula, T, T>) {
        out[i] = static_cast<Result>(Formula{}(at(a), at(b)));
      } else {
        out[i] = static_cast<Result>(Formula{}(at(a), at(b), at(c)));
      }
    }
  };
}

template <typename T>
LaneFunction float_function(Op op) {
  switch (op) {
    case Op::Abs: return over_lanes<T, T>([](T x) { return std::abs(x); });
    case Op::Sqrt: return over_lanes<T, T>([](T x) { return std::sqrt(x); });
    case Op::Exp: return over_lanes<T, T>([](T x) { return std::exp(x); });
    case Op::Log: return over_lanes<T, T>([](T x) { return std::log(x); });
    case Op::Tanh: return over_lanes<T, T>([](T x) { return std::tanh(x); });
    case Op::Erf: return over_lanes<T, T>([](T x) { return std::erf(x); });
    case Op::Sin: return over_lanes<T, T>([](T x) { return std::sin(x); });
    case Op::Cos: return over_lanes<T, T>([](T x) { return std::cos(x); });
    case Op::Floor: return over_lanes<T, T>([](T x) { return std::floor(x); });
    case Op::Ceil: return over_lanes<T, T>([](T x) { return std::ceil(x); });
    case Op::Round: return over_lanes<T, T>([](T x) { return std::nearbyint(x); });
    case Op::Div: return over_lanes<T, T>([](T a, T b) { return a / b; });
    case Op::Rem: return over_lanes<T, T>([](T a, T b) { return std::fmod(a, b); });
    case Op::Pow: return over_lanes<T, T>([](T a, T b) { return std::pow(a, b); });
    case Op::Min: return over_lanes<T, T>([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case Op::Max: return over_lanes<T, T>([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    default: return nullptr;
  }
}

template <typename T>
bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <typename T>
bool shifts_all_out(T count) {
  return static_cast<uint64_t>(count) >= 8 * sizeof(T);
}

template <typename T>
LaneFunction integer_function(Op op) {
  using W = Wrapping<T>;
  switch (op) {
    case Op::Abs:
      return over_lanes<T, T>([](T x) { return std::is_unsigned_v<T> || x > 0 ? W(x) : -W(x); });
    case Op::Div:
      return over_lanes<T, T>([](T a, T b) -> W {
        if (b == 0) return 0;
        return is_minus_one(b) ? -W(a) : W(a / b);
      });
    case Op::Rem:
      return over_lanes<T, T>([](T a, T b) -> T {
        if (b == 0) return a;
        return is_minus_one(b) ? 0 : a % b;
      });
    case Op::Min: return over_lanes<T, T>([](T a, T b) { return a < b ? a : b; });
    case Op::Max: return over_lanes<T, T>([](T a, T b) { return a > b ? a : b; });
    case Op::ShiftRight:
      return over_lanes<T, T>(
          [](T a, T b) { return shifts_all_out(b) ? a >> ((8 * sizeof(T)) - 1) >> 1 : a >> b; });
    default: return nullptr;
  }
}

// Operations whose bits do not depend on whether an integer is signed. T is unsigned or a float.
template <typename T>
LaneFunction signless_function(Op op) {
  using W = Wrapping<T>;
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::Not: return over_lanes<T, T>([](T x) { return ~W(x); });
      case Op::And: return over_lanes<T, T>([](T a, T b) { return a & b; });
      case Op::Or: return over_lanes<T, T>([](T a, T b) { return a | b; });
      case Op::Xor: return over_lanes<T, T>([](T a, T b) { return a ^ b; });
      case Op::ShiftLeft:
        return over_lanes<T, T>([](T a, T b) { return shifts_all_out(b) ? 0 : W(a) << b; });
      default: break;
    }
  }
  switch (op) {
    case Op::Neg: return over_lanes<T, T>([](T x) { return -W(x); });
    case Op::Add: return over_lanes<T, T>([](T a, T b) { return W(a) + W(b); });
    case Op::Sub: return over_lanes<T, T>([](T a, T b) { return W(a) - W(b); });
    case Op::Mul: return over_lanes<T, T>([](T a, T b) { return W(a) * W(b); });
    case Op::MulAdd: return over_lanes<T, T>([](T a, T b, T c) { return (W(a) * W(b)) + W(c); });
    case Op::Equal: return over_lanes<uint8_t, T>([](T a, T b) { return a == b; });
    case Op::Bitcast:
      return [](void* result, const void* a, const void*, const void*, int64_t count) {
        std::memcpy(result, a, count * sizeof(T));
      };
    case Op::Select:
      return [](void* result, const void* a, const void* b, const void* c, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          const void* chosen = static_cast<const uint8_t*>(a)[i] != 0 ? b : c;
          static_cast<T*>(result)[i] = static_cast<const T*>(chosen)[i];
        }
      };
    default: return nullptr;
  }
}

template <typename T>
LaneFunction typed_function(Op op, DType result) {
  if (op == Op::Less) return over_lanes<uint8_t, T>([](T a, T b) { return a < b; });
  if (op == Op::LessEqual) return over_lanes<uint8_t, T>([](T a, T b) { return a <= b; });
  if (op == Op::Cast) {
    return visit_dtype(result, []<typename To>(To) {
      return over_lanes<Stored<To>, T>([](T x) { return cast_element<To>(x); });
    });
  }
  if constexpr (ShortFloatElement<T>) {
    return op == Op::Select || op == Op::Bitcast ? signless_function<uint16_t>(op) : nullptr;
  } else if constexpr (std::is_floating_point_v<T>) {
    const LaneFunction found = float_function<T>(op);
    return found != nullptr ? found : signless_function<T>(op);
  } else {
    const LaneFunction found = integer_function<T>(op);
    return found != nullptr ? found : signless_function<std::make_unsigned_t<T>>(op);
  }
}

}  // namespace

LaneFunction lane_function(Op op, DType operand, DType result) {
  if (op == Op::Not && operand == DType::Bool) {
    return over_lanes<uint8_t, uint8_t>([](uint8_t x) { return x == 0; });
  }
  const LaneFunction found =
      visit_dtype(operand, [&]<typename T>(T) { return typed_function<Stored<T>>(op, result); });
  if (found == nullptr) bug("{} does not take {}", name_of(op), info(operand).numpy_name);
  return found;
}

LaneFunction lane_function(Dim::Kind kind) {
  switch (kind) {
    case Dim::Kind::FloorDiv:
      return over_lanes<int64_t, int64_t>(
          [](int64_t a, int64_t b) { return b <= 0 ? 0 : (a / b) - (a % b < 0 ? 1 : 0); });
    case Dim::Kind::Mod:
      return over_lanes<int64_t, int64_t>(
          [](int64_t a, int64_t b) { return b <= 0 ? a : (a % b) + (a % b < 0 ? b : 0); });
    default:
      return lane_function(kind == Dim::Kind::Min ? Op::Min : Op::Max, DType::I64, DType::I64);
  }
}

}  // namespace tenon
