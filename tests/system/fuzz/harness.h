// What the fuzzers share. An input may be refused; anything else that is thrown ends the run.
#pragma once

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

#include "tenon/abi/error.h"

namespace tenon::fuzz {

// Whether `body` took the input.
template <typename Body>
bool accepts(const Body& body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    if (error.status() == TENON_BUG) throw;
    return false;
  }
}

inline void expect_equal(std::string_view first, std::string_view second) {
  if (first != second) bug("these should be equal:\n{}\n{}", first, second);
}

// In the working directory, for readers that take a path.
inline std::string as_file(const std::string& name, std::string_view contents) {
  std::remove(name.c_str());
  if (!(std::ofstream(name, std::ios::binary) << contents << std::flush))
    bug("cannot write {}", name);
  return name;
}

}  // namespace tenon::fuzz

// Defines the function that libFuzzer calls. The body that follows reads `input`.
#define TENON_FUZZ()                                                                              \
  static void fuzz(std::string_view input);                                                       \
  extern "C" int test_one_input(const char* data, size_t size) __asm__("LLVMFuzzerTestOneInput"); \
  extern "C" int test_one_input(const char* data, size_t size) {                                  \
    fuzz({data, size});                                                                           \
    return 0;                                                                                     \
  }                                                                                               \
  static void fuzz(std::string_view input)
