#include "interpreter.h"

#include <unistd.h>

namespace tenon::python {

// Before 3.14, Python unwinds the stack of a daemon thread that asks for the lock while the process
// exits, which would abort it. Later versions park the thread, as this does.
WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    for (;;) pause();
  }
}

std::shared_ptr<const void> share(nb::object object) {
  return std::shared_ptr<PyObject>(object.release().ptr(), [](PyObject* held) {
    const nb::gil_scoped_acquire gil;
    if (gil.is_valid()) Py_DECREF(held);
  });
}

}  // namespace tenon::python
