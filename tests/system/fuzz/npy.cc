// NumPy's files. An array that is read must be written as a file that reads back the same.
#include "tools/cli/npy.h"

#include "tests/system/fuzz/harness.h"

namespace {

std::string file_of(const tenon::cli::Array& array) {
  const auto* data = reinterpret_cast<const char*>(array.bytes().data());
  return tenon::cli::npy_header(array).append(data, array.bytes().size());
}

}  // namespace

TENON_FUZZ() {
  using namespace tenon;
  std::string file;
  if (!fuzz::accepts([&] { file = file_of(cli::parse_npy(input)); })) return;
  fuzz::expect_equal(file_of(cli::parse_npy(file)), file);
}
