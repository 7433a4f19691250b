// The elementwise instructions. None has undefined behaviour, whatever its operands.
#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "runtime/machine.h"

namespace tenon::vm {
namespace {

using Truth = uint8_t;

template <typename Function, bool IsWide, typename Result, typename A, typename... Others>
void for_each_lane(Machine& machine, const Instruction& instruction) {
  std::byte* result = machine.frame + instruction.result;
  const std::byte* a = machine.frame + instruction.a;
  const std::byte* b = machine.frame + (sizeof...(Others) > 0 ? instruction.b : 0);
  [[maybe_unused]] const std::byte* c = machine.frame + (sizeof...(Others) > 1 ? instruction.c : 0);
  const size_t lanes = IsWide ? machine.lanes : 1;
  for (size_t i = 0; i < lanes; ++i) {
    [[maybe_unused]] const std::byte* next = b;
    // Braces evaluate from left to right.
    const std::tuple<A, Others...> operands{get<A>(a, i),
                                            get<Others>(std::exchange(next, c), i)...};
    set(result, i, static_cast<Result>(std::apply(Function(), operands)));
  }
}

template <typename Result, typename... Operands, typename Function>
Handler elementwise(const Instruction& instruction, Function /*function*/) {
  const uint32_t lanes = instruction.is_wide != 0 ? kLanes : 1;
  const std::array<uint32_t, 3> sizes{sizeof(Operands)...};
  return {instruction.is_wide != 0 ? for_each_lane<Function, true, Result, Operands...>
                                   : for_each_lane<Function, false, Result, Operands...>,
          lanes * uint32_t{sizeof(Result)}, lanes * sizes[0], lanes * sizes[1], lanes * sizes[2]};
}

template <typename T>
Handler on_any_type(const Instruction& each) {
  switch (each.opcode) {
    case Opcode::Equal: return elementwise<Truth, T, T>(each, std::equal_to());
    case Opcode::Less: return elementwise<Truth, T, T>(each, std::less());
    case Opcode::LessEqual: return elementwise<Truth, T, T>(each, std::less_equal());
    case Opcode::Select:
      return elementwise<T, Truth, T, T>(each, [](Truth c, T a, T b) { return c != 0 ? a : b; });
    default: return {};
  }
}

template <typename T>
Handler on_floats(const Instruction& each) {
  const auto unary = [&](auto function) { return elementwise<T, T>(each, function); };
  const auto binary = [&](auto function) { return elementwise<T, T, T>(each, function); };
  switch (each.opcode) {
    case Opcode::Neg: return unary(std::negate());
    case Opcode::Abs: return unary([](T x) { return std::abs(x); });
    case Opcode::Sqrt: return unary([](T x) { return std::sqrt(x); });
    case Opcode::Floor: return unary([](T x) { return std::floor(x); });
    case Opcode::Ceil: return unary([](T x) { return std::ceil(x); });
    case Opcode::Round: return unary([](T x) { return std::nearbyint(x); });
    case Opcode::Exp: return unary([](T x) { return std::exp(x); });
    case Opcode::Log: return unary([](T x) { return std::log(x); });
    case Opcode::Tanh: return unary([](T x) { return std::tanh(x); });
    case Opcode::Erf: return unary([](T x) { return std::erf(x); });
    case Opcode::Sin: return unary([](T x) { return std::sin(x); });
    case Opcode::Cos: return unary([](T x) { return std::cos(x); });
    case Opcode::Add: return binary(std::plus());
    case Opcode::Sub: return binary(std::minus());
    case Opcode::Mul: return binary(std::multiplies());
    case Opcode::Div: return binary(std::divides());
    case Opcode::Rem: return binary([](T x, T y) { return std::fmod(x, y); });
    case Opcode::Pow: return binary([](T x, T y) { return std::pow(x, y); });
    case Opcode::MulAdd:
      return elementwise<T, T, T, T>(each, [](T x, T y, T z) { return (x * y) + z; });
    default: return on_any_type<T>(each);
  }
}

// What does not depend on the sign is done on unsigned integers, which wrap.
template <typename T>
Handler on_integers(const Instruction& each) {
  using Bits = std::make_unsigned_t<T>;
  static constexpr Bits kWidth = 8 * sizeof(T);
  const auto on_bits = [&](auto function) { return elementwise<Bits, Bits, Bits>(each, function); };
  const auto binary = [&](auto function) { return elementwise<T, T, T>(each, function); };
  switch (each.opcode) {
    case Opcode::Not: return elementwise<Bits, Bits>(each, std::bit_not());
    case Opcode::Add: return on_bits(std::plus());
    case Opcode::Sub: return on_bits(std::minus());
    case Opcode::Mul: return on_bits(std::multiplies());
    case Opcode::Div: return on_bits([](Bits x, Bits y) { return y == 0 ? 0 : x / y; });
    case Opcode::Rem: return on_bits([](Bits x, Bits y) { return y == 0 ? 0 : x % y; });
    case Opcode::And: return on_bits(std::bit_and());
    case Opcode::Or: return on_bits(std::bit_or());
    case Opcode::Xor: return on_bits(std::bit_xor());
    case Opcode::ShiftLeft: return on_bits([](Bits x, Bits y) { return x << (y % kWidth); });
    case Opcode::ShiftRight: return binary([](T x, Bits y) { return x >> (y % kWidth); });
    case Opcode::Min: return binary([](T x, T y) { return std::min(x, y); });
    case Opcode::Max: return binary([](T x, T y) { return std::max(x, y); });
    default: return on_any_type<T>(each);
  }
}

Handler on_bools(const Instruction& each) {
  switch (each.opcode) {
    case Opcode::Not: return elementwise<Truth, Truth>(each, std::logical_not());
    case Opcode::And: return elementwise<Truth, Truth, Truth>(each, std::logical_and());
    case Opcode::Or: return elementwise<Truth, Truth, Truth>(each, std::logical_or());
    default: return on_any_type<Truth>(each);
  }
}

template <typename To, typename From>
struct Conversion {
  To operator()(From x) const {
    if constexpr (std::floating_point<From> && std::integral<To>) {
      // Both ends are exact.
      constexpr auto kLeast = static_cast<From>(std::numeric_limits<To>::min());
      constexpr auto kEnd = 2 * static_cast<From>((std::numeric_limits<To>::max() >> 1) + 1);
      if (!(x >= kLeast && x < kEnd)) return 0;
    }
    return static_cast<To>(x);
  }
};

template <typename Visit>
Handler with_number_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::I8: return visit(int8_t{});
    case DType::I16: return visit(int16_t{});
    case DType::I32: return visit(int32_t{});
    case DType::I64: return visit(int64_t{});
    case DType::U8: return visit(uint8_t{});
    case DType::U16: return visit(uint16_t{});
    case DType::U32: return visit(uint32_t{});
    case DType::U64: return visit(uint64_t{});
    case DType::F32: return visit(float{});
    case DType::F64: return visit(double{});
    default: return {};
  }
}

}  // namespace

Handler arithmetic_handler(const Instruction& instruction) {
  if (instruction.type == DType::Bool) return on_bools(instruction);
  return with_number_type(instruction.type, [&]<typename T>(T) -> Handler {
    if (instruction.opcode == Opcode::Cast) {
      return with_number_type(instruction.source, [&]<typename From>(From) {
        return elementwise<T, From>(instruction, Conversion<T, From>());
      });
    }
    if constexpr (std::floating_point<T>) {
      return on_floats<T>(instruction);
    } else if constexpr (sizeof(T) >= 4) {
      return on_integers<T>(instruction);
    }
    return {};
  });
}

}  // namespace tenon::vm
