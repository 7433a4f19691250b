#include "c_functions.h"

#include <cmath>
#include <cstring>

#include "tenon/support/platform.h"

namespace tenon::cpu {
namespace {

// Where the system's own convention is ELF's, the compiler makes this one jump.
template <auto Function, typename Result, typename... Parameters>
TENON_ELF_CALL Result forward_call(Parameters... arguments) {
  return Function(arguments...);
}

template <auto Function, typename Result, typename... Parameters>
const void* address_of() {
  return reinterpret_cast<const void*>(&forward_call<Function, Result, Parameters...>);
}

// LLVM makes it of pow(10, x), but it is no part of standard C.
template <typename Real>
Real power_of_ten(Real exponent) {
  return std::pow(Real{10}, exponent);
}

}  // namespace

// The function for double and the one for float. The parameters' types may name either as Real.
#define TENON_MATH_FUNCTION(function, ...)                                                  \
  if (name == #function) {                                                                  \
    using Real = double;                                                                    \
    return address_of<static_cast<Real (*)(__VA_ARGS__)>(::function), Real, __VA_ARGS__>(); \
  }                                                                                         \
  if (name == #function "f") {                                                              \
    using Real = float;                                                                     \
    return address_of<::function##f, Real, __VA_ARGS__>();                                  \
  }

const void* find_c_function(std::string_view name) {
  TENON_MATH_FUNCTION(acos, Real)
  TENON_MATH_FUNCTION(acosh, Real)
  TENON_MATH_FUNCTION(asin, Real)
  TENON_MATH_FUNCTION(asinh, Real)
  TENON_MATH_FUNCTION(atan, Real)
  TENON_MATH_FUNCTION(atanh, Real)
  TENON_MATH_FUNCTION(ceil, Real)
  TENON_MATH_FUNCTION(cos, Real)
  TENON_MATH_FUNCTION(cosh, Real)
  TENON_MATH_FUNCTION(erf, Real)
  TENON_MATH_FUNCTION(exp, Real)
  TENON_MATH_FUNCTION(exp2, Real)
  TENON_MATH_FUNCTION(expm1, Real)
  TENON_MATH_FUNCTION(fabs, Real)
  TENON_MATH_FUNCTION(floor, Real)
  TENON_MATH_FUNCTION(log, Real)
  TENON_MATH_FUNCTION(log1p, Real)
  TENON_MATH_FUNCTION(log2, Real)
  TENON_MATH_FUNCTION(nearbyint, Real)
  TENON_MATH_FUNCTION(rint, Real)
  TENON_MATH_FUNCTION(round, Real)
  TENON_MATH_FUNCTION(sin, Real)
  TENON_MATH_FUNCTION(sinh, Real)
  TENON_MATH_FUNCTION(sqrt, Real)
  TENON_MATH_FUNCTION(tan, Real)
  TENON_MATH_FUNCTION(tanh, Real)
  TENON_MATH_FUNCTION(trunc, Real)
  TENON_MATH_FUNCTION(atan2, Real, Real)
  TENON_MATH_FUNCTION(fmax, Real, Real)
  TENON_MATH_FUNCTION(fmin, Real, Real)
  TENON_MATH_FUNCTION(fmod, Real, Real)
  TENON_MATH_FUNCTION(pow, Real, Real)
  TENON_MATH_FUNCTION(fma, Real, Real, Real)
  TENON_MATH_FUNCTION(ldexp, Real, int)
  if (name == "exp10") return address_of<power_of_ten<double>, double, double>();
  if (name == "exp10f") return address_of<power_of_ten<float>, float, float>();
  if (name == "memcpy") return address_of<std::memcpy, void*, void*, const void*, size_t>();
  if (name == "memmove") return address_of<std::memmove, void*, void*, const void*, size_t>();
  if (name == "memset") return address_of<std::memset, void*, void*, int, size_t>();
  return nullptr;
}

}  // namespace tenon::cpu
