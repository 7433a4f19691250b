// Writing and reading a payload. Numbers have 64 bits, and a list or a text starts with its length.
// It needs no library, and is also valid C++17.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tenon/abi/error.h"

namespace tenon::sdk {

class PayloadWriter {
 public:
  explicit PayloadWriter(uint64_t format) { number(format); }

  template <typename Number>
  void number(Number value) {
    const std::conditional_t<std::is_floating_point_v<Number>, double, uint64_t> wide = value;
    bytes_.append(reinterpret_cast<const char*>(&wide), sizeof wide);
  }
  template <typename Number>
  void numbers(const std::vector<Number>& values) {
    number(values.size());
    for (const Number value : values) number(value);
  }
  void text(std::string_view value) {
    number(value.size());
    bytes_ += value;
  }

  std::string finish() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class PayloadReader {
 public:
  // A payload of another format than `newest`, or than those from `oldest` on, is
  // TENON_UNAVAILABLE.
  PayloadReader(std::string_view payload, uint64_t newest)
      : PayloadReader(payload, newest, newest) {}
  PayloadReader(std::string_view payload, uint64_t oldest, uint64_t newest)
      : left_(payload), format_(number()) {
    if (format_ < oldest || format_ > newest) {
      unavailable("the target's code has format {}, and its plugin reads format {}; upgrade it",
                  format_, newest);
    }
  }

  uint64_t format() const { return format_; }

  template <typename Number = uint64_t>
  Number number() {
    static_assert(sizeof(Number) == sizeof(uint64_t));
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  template <typename Number>
  std::vector<Number> numbers() {
    std::vector<Number> values;
    for (uint64_t count = number(); count > 0; --count) values.push_back(number<Number>());
    return values;
  }
  std::string text() { return std::string(take(number())); }

 private:
  std::string_view take(uint64_t bytes) {
    if (left_.size() < bytes) fail("the target's code is truncated");
    const std::string_view taken = left_.substr(0, bytes);
    left_.remove_prefix(bytes);
    return taken;
  }

  std::string_view left_;
  uint64_t format_;
};

}  // namespace tenon::sdk
