// Artifacts' files. Paths are bytes, as os.fsencode gives them.
#include <fcntl.h>
#include <nanobind/stl/string.h>
#include <sys/mman.h>

#include "arrays.h"
#include "interpreter.h"
#include "tenon/abi/runtime_api.h"
#include "tenon/support/atomic_file.h"

namespace tenon::python {
namespace {

int or_os_error(int result) {
  if (result >= 0) return result;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

std::string describe_artifact_file(const nb::bytes& artifact) {
  const std::string path = artifact.c_str();
  const WithoutGil released;
  return abi::describe_artifact(path);
}

// `contents` are bytes.
void write_whole_file(const nb::bytes& file, nb::handle contents) {
  const std::string path = file.c_str();
  const Array bytes = parking_at_exit([&] { return Array::to_read(contents, DType::U8); });
  const std::string_view text(static_cast<const char*>(bytes.tensor().data), bytes.shape()[0]);
  const WithoutGil released;
  write_file(path, text);
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("describe_artifact", describe_artifact_file);
  module.def("write_file", write_whole_file);
  // A Python that was built against an old C library, as conda's is, has no calls for these.
  module.def("open_memory_file", [](const char* name) {
    return or_os_error(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  });
  module.def("seal_memory_file", [](int descriptor) {
    or_os_error(fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW));
  });
}

}  // namespace tenon::python
