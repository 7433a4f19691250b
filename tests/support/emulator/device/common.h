// What every language's header builds on. It includes no library, so kernels compile quickly.
#pragma once

#include "interface.h"

namespace tenon::emulator {

inline Thread thread;

inline unsigned lane() { return thread.index % thread.subgroup_size; }

// Every lane gives a `record`, and `Function(Record* const* records, unsigned lanes)` completes
// them all at once. Shuffles and matrix instructions are made of this.
template <auto Function, typename Record>
void collective(Record& record, int line) {
  const Combine combine = [](void* const* records, unsigned lanes) {
    Function(reinterpret_cast<Record* const*>(records), lanes);
  };
  thread.collective(&record, combine, line);
}

// Both ignore the high half.
inline float float16_from_bits(unsigned bits) {
  return __builtin_bit_cast(_Float16, static_cast<unsigned short>(bits));
}
inline float bfloat16_from_bits(unsigned bits) { return __builtin_bit_cast(float, bits << 16); }

inline float exp2_without_subnormals(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }

struct Exchange {
  unsigned offered, source, received;
};

inline void exchange(Exchange* const* records, unsigned lanes) {
  for (unsigned i = 0; i < lanes; ++i) {
    Exchange& record = *records[i];
    record.received = record.source < lanes ? records[record.source]->offered : ~0U;
  }
}

// The value of the lane `source`, or a NaN's bits if there is no such lane.
template <typename T>
T shuffle(T value, unsigned source, int line) {
  Exchange record{__builtin_bit_cast(unsigned, value), source, 0};
  collective<exchange>(record, line);
  return __builtin_bit_cast(T, record.received);
}

template <typename T>
struct alignas(2 * sizeof(T)) Vector2 {
  T x, y;
};

template <typename T>
struct alignas(4 * sizeof(T)) Vector4 {
  T x, y, z, w;
};

template <typename T>
struct Argument {
  static constexpr Parameter kParameter{Parameter::Kind::Value, sizeof(T), alignof(T)};
  static T at(void* address) { return *static_cast<T*>(address); }
};

template <typename T>
struct Argument<T*> {
  static constexpr Parameter kParameter{Parameter::Kind::Pointer, sizeof(T), alignof(T)};
  static T* at(void* address) { return *static_cast<T**>(address); }
};

template <typename T>
struct Argument<T&> {
  static constexpr Parameter kParameter{Parameter::Kind::Reference, sizeof(T), alignof(T)};
  static T& at(void* address) { return **static_cast<T**>(address); }
};

template <auto Kernel>
struct Signature;

template <typename... Parameters, void (*Kernel)(Parameters...)>
struct Signature<Kernel> {
  struct Call {
    explicit Call(Parameters... arguments) { Kernel(arguments...); }
  };
  // Braces evaluate from left to right.
  static void call([[maybe_unused]] void* const* next) {
    Call{Argument<Parameters>::at(*next++)...};
  }

  static constexpr Parameter kParameters[] = {Argument<Parameters>::kParameter..., {}};
  static constexpr Entry kEntry{call, kParameters, sizeof...(Parameters), &thread};
};

}  // namespace tenon::emulator

// The emulator finds a kernel's shared memory as its static variables.
#define EMULATOR_SHARED static __attribute__((used))

#define EMULATOR_EXPORT(kernel)                                                                   \
  extern "C" __attribute__((visibility("default"))) const tenon::emulator::Entry entry_##kernel = \
      tenon::emulator::Signature<kernel>::kEntry;
