// The math library that CUDA and HIP share, with C++'s overloads.
#pragma once

#define EMULATOR_UNARY(name)                                    \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define EMULATOR_BINARY(name)                                               \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }

EMULATOR_UNARY(fabs)
EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(floor)
EMULATOR_UNARY(ceil)
EMULATOR_UNARY(rint)
EMULATOR_UNARY(exp)
EMULATOR_UNARY(log)
EMULATOR_UNARY(tanh)
EMULATOR_UNARY(erf)
EMULATOR_UNARY(sin)
EMULATOR_UNARY(cos)
EMULATOR_BINARY(pow)
EMULATOR_BINARY(fmod)

// Both operands have one type, or the call is ambiguous.
template <typename T>
T min(T x, T y) {
  return y < x ? y : x;
}

template <typename T>
T max(T x, T y) {
  return x < y ? y : x;
}
