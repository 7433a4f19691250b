// Runs a model on the inputs in the working directory, and compares its outputs with the files
// there, which Tenon's reference evaluator made. The exit status is 0 if they agree.
#include "tenon_testbench.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

namespace {

template <typename T>
T element(const Bytes& bytes, size_t i) {
  T value;
  std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
  return value;
}

double from_bits(uint16_t bits, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = (bits >> fraction_bits) & top;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const int significand = fraction + (exponent > 0 ? 1 << fraction_bits : 0);
  double size = std::ldexp(significand, std::max(exponent, 1) - (top / 2) - fraction_bits);
  if (exponent == top) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits >> 15) != 0 ? -size : size;
}

// Empty for integers.
std::vector<double> floats_of(const Bytes& bytes, const std::string& type) {
  std::vector<double> values;
  for (size_t i = 0; type == "f64" && i < bytes.size() / 8; ++i)
    values.push_back(element<double>(bytes, i));
  for (size_t i = 0; type == "f32" && i < bytes.size() / 4; ++i)
    values.push_back(element<float>(bytes, i));
  for (size_t i = 0; (type == "f16" || type == "bf16") && i < bytes.size() / 2; ++i)
    values.push_back(from_bits(element<uint16_t>(bytes, i), type == "f16" ? 10 : 7));
  return values;
}

// Floats may be off by a share of the largest, and all else must be exact.
bool agree(const Bytes& actual, const Bytes& expected, const std::string& type) {
  const std::vector<double> wanted = floats_of(expected, type);
  if (wanted.empty()) return actual == expected;
  double largest = 0;
  for (const double value : wanted) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double allowed = largest * (type == "f16" || type == "bf16" ? 2e-2 : 1e-4);
  const std::vector<double> given = floats_of(actual, type);
  return std::equal(wanted.begin(), wanted.end(), given.begin(), [&](double a, double b) {
    return a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
  });
}

bool passes(const char* binary) {
  std::vector<Bytes> stored;
  std::vector<Bytes> buffers;
  for (const Design::Pointer& pointer : kDesign.pointers) {
    stored.push_back(pointer.role == Role::Workspace ? Bytes() : read_file(pointer.file));
    if (stored.back().size() > pointer.bytes)
      throw std::runtime_error(pointer.file + " is larger than its tensor");
    buffers.push_back(pointer.role == Role::Input ? stored.back() : Bytes());
    // What the model fails to write must not pass for a result.
    buffers.back().resize(pointer.bytes, '\x55');
  }
  run_design(buffers, binary);
  bool all_agree = true;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Design::Pointer& pointer = kDesign.pointers[i];
    if (pointer.role != Role::Output) continue;
    buffers[i].resize(stored[i].size());
    const bool agrees = agree(buffers[i], stored[i], pointer.type);
    std::cout << pointer.file << (agrees ? ": agrees\n" : ": DIFFERS\n");
    all_agree = all_agree && agrees;
  }
  return all_agree;
}

}  // namespace

Bytes read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path + "; run this in the export's folder");
  return {std::istreambuf_iterator<char>(file), {}};
}

int main(int count, char** arguments) {
  try {
    return passes(count > 1 ? arguments[1] : nullptr) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
