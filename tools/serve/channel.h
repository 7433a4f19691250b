// Messages between two processes, over a socket or a pair of pipes.
//
// A message is a list whose first item is its name. It travels as four bytes of marker, its length,
// and then the list. Each value is its kind in a byte, then a number of 8 bytes: the value itself,
// or the count of the bytes or items that follow. Numbers are little-endian.
#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/call.h"

namespace tenon::serve {

using abi::Value;
using Seconds = std::chrono::duration<double>;

Value message(std::string_view name, std::vector<Value> arguments = {});
inline std::string_view name_of(const Value& message) { return message[0].as_bytes(); }
inline Value text(std::string_view contents) { return Value::text(std::string(contents)); }
std::vector<Value> items_of(const Value& list);
double real_of(const Value& value);

// A pointer travels as a number, which means nothing at the other end.
Value handle(uint64_t number);
uint64_t number_of(const Value& handle);

std::string encode(const Value& value);
// Takes any bytes. It fails unless they are exactly one value.
Value decode(std::string bytes);

// It owns its descriptors, and reads nothing ahead.
class Channel {
 public:
  Channel(int input, int output) : input_(input), output_(output) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // False if the other end is gone.
  bool send(const Value& message) const { return write(frame(message)); }
  // Nothing if the other end is gone. Anything but a message is an error.
  std::optional<Value> receive() const;

  bool write(std::string_view bytes) const;
  // Fewer only if the other end is gone. Memory grows with what comes, not with `count`.
  std::string read(uint64_t count) const;

  // The first of them on which receive() would not wait, or null. It passes over null ones.
  static const Channel* first_ready(std::initializer_list<const Channel*> channels,
                                    Seconds longest_wait);

 private:
  static std::string frame(const Value& message);

  int input_;
  int output_;
};

// Both ends of a new socket, which no program that is started inherits.
std::pair<int, int> socket_pair();

}  // namespace tenon::serve
