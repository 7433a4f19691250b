#include "runtime/api.h"

namespace tenon::rocm {

const Api& hip() {
  // ROCm 5 ends the process when it is given code for another chip, so it is not looked for.
  static const Api kApi{sdk::VendorLibrary(
      {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so.7",
       "/opt/rocm/lib/libamdhip64.so.6"},
      "install the HIP runtime of ROCm 6 or 7, or add its folder to LD_LIBRARY_PATH")};
  return kApi;
}

Status forget_failure(Status status) {
  if (status != Status::Success) hip().take_last_error();
  return status;
}

void check(Status status, const char* action) {
  if (status == Status::Success) return;
  if (status == Status::OutOfMemory) {
    fail(
        "cannot {}: out of device memory; free some, compile with smaller dims, or choose another "
        "device",
        action);
  }
  fail("cannot {}: {}", action, hip().error_name(status));
}

}  // namespace tenon::rocm
