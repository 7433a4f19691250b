// JSON that is written straight as text, where building a tree first would be too slow.
#pragma once

#include <string>
#include <string_view>

namespace tenon::runtime {

class ObjectText {
 public:
  // `json` is the value's JSON text.
  ObjectText& add(std::string_view key, std::string_view json);
  ObjectText& add_string(std::string_view key, std::string_view value);
  ObjectText& add_flag(std::string_view key, bool value) {
    return add(key, value ? "true" : "false");
  }

  std::string text() const { return '{' + members_ + '}'; }

 private:
  void begin(std::string_view key);

  std::string members_;
};

}  // namespace tenon::runtime
