// Living with the interpreter's lock.
#pragma once

#include <memory>

#include "bindings.h"

namespace tenon::python {

// Lets other Python threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

// An owner that may be dropped on any thread.
std::shared_ptr<const void> share(nb::object object);

}  // namespace tenon::python
