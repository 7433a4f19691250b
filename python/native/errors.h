// A tenon::Error that leaves a bound function becomes the exception that its status stands for.
#pragma once

#include "interpreter.h"
#include "tenon/abi/error.h"

namespace tenon::python {

// The tensors given to a call do not suit the model.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message) : Error(TENON_FAILED, message) {}
};

// Runs `body`, and starts the message of its InputError with what it is about. NumPy lets
// go of the interpreter's lock to copy an array.
template <typename Body>
auto about(std::string_view role, std::string_view name, const Body& body) {
  try {
    return parking_at_exit(body);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the {} '{}' {}", role, name, error.what()));
  }
}

}  // namespace tenon::python
