// Files in memory. A Python that was built against an old C library, as conda's is, has no calls
// for them.
#include <fcntl.h>
#include <sys/mman.h>

#include "bindings.h"

namespace tenon::python {
namespace {

int or_os_error(int result) {
  if (result >= 0) return result;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

}  // namespace

void bind_memory_file(nb::module_& module) {
  module.def("open_memory_file", [](const char* name) {
    return or_os_error(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  });
  module.def("seal_memory_file", [](int descriptor) {
    or_os_error(fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW));
  });
}

}  // namespace tenon::python
