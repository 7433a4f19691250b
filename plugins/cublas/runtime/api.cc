#include "runtime/api.h"

#include <map>
#include <mutex>

namespace tenon::cublas {
namespace {

// Both give 0 for success.
struct Driver {
  sdk::VendorLibrary library{{"libcuda.so.1"}, "install NVIDIA's driver"};
  int (*get_version)(int* version) = library.find("cuDriverGetVersion");
  int (*get_current_context)(void** context) = library.find("cuCtxGetCurrent");
};

const Driver& driver() {
  static const Driver* const opened = new Driver;
  return *opened;
}

// The library of CUDA 13 needs a driver of CUDA 13.
sdk::VendorLibrary open_library() {
  constexpr const char* kFix =
      "install cuBLAS from CUDA 12 or newer, no newer than the driver, and add its folder to "
      "LD_LIBRARY_PATH";
  int version = 0;
  driver().get_version(&version);
  if (version / 1000 == 12) return {{"libcublasLt.so.12"}, kFix};
  return {{"libcublasLt.so.13", "libcublasLt.so.12"}, kFix};
}

}  // namespace

const Api& api() {
  // Never destroyed, because an embedder may release a model from an exit handler.
  static const Api* const opened = new Api{open_library()};
  return *opened;
}

// They are never destroyed either: that would wait for the whole device.
LibraryHandle current_handle() {
  static std::mutex mutex;
  static auto* const handles = new std::map<void*, LibraryHandle>;
  void* context = nullptr;
  if (driver().get_current_context(&context) != 0 || context == nullptr) {
    fail("the cuda plugin did not make its GPU current; upgrade it");
  }
  const std::lock_guard lock(mutex);
  LibraryHandle& handle = (*handles)[context];
  if (handle == nullptr) check(api().create(&handle), "start cuBLASLt");
  return handle;
}

void check(Status status, std::string_view action) {
  if (status != Status::Success) fail("cannot {}: {}", action, api().status_string(status));
}

}  // namespace tenon::cublas
