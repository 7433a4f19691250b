// Stands in for the Objective-C runtime and Foundation. Misuse is reported and ends the process.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rejection.h"

namespace tenon::emulator {

// Never given out twice. 0 is nil.
using Id = uintptr_t;

struct Message {
  std::string_view selector;
  va_list arguments;

  template <typename T = uintptr_t>
  T next() {
    return va_arg(arguments, T);
  }
};

// Objects keep each other alive by shared pointers, and callers keep them by counted references.
struct Object {
  virtual ~Object() = default;
  // Rejects a selector that the class lacks.
  virtual uintptr_t receive(Message& message);
  // Called when the last counted reference goes.
  virtual void check_release() const {}
};

// The caller releases it.
Id owned(std::shared_ptr<Object> object);
// The thread's innermost pool releases it.
Id autoreleased(std::shared_ptr<Object> object);

const std::shared_ptr<Object>& find_object(Id id);

template <typename T>
std::shared_ptr<T> next_object(Message& message) {
  auto object = std::dynamic_pointer_cast<T>(find_object(message.next()));
  require(object != nullptr, Status::InvalidValue, "an argument is of the wrong class");
  return object;
}

struct String : Object {
  explicit String(std::string text) : text(std::move(text)) {}
  uintptr_t receive(Message& message) override;
  std::string text;
};

Id autoreleased_error(std::string description);
// Takes over a reference to each element.
Id owned_array(std::vector<Id> elements);

// Makes `objc_getClass(name)` the object, which lives for ever.
void define_class(std::string_view name, std::shared_ptr<Object> object);

}  // namespace tenon::emulator
