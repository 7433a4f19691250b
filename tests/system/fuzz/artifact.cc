// The artifact reader, behind its checksums. Nothing is loaded, since a payload is native code.
#include "tenon/abi/runtime_api.h"
#include "tests/system/fuzz/checksums.h"
#include "tests/system/fuzz/harness.h"

TENON_FUZZ() {
  using namespace tenon;
  const std::string path =
      fuzz::as_file("input.tenon", fuzz::with_true_checksums(std::string(input)));
  fuzz::accepts([&] { abi::describe_artifact(path); });
}
