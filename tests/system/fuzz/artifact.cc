// The artifact reader, behind its checksums. Nothing is loaded, since a payload is native code.
#include <cstring>

#include "tenon/abi/artifact_format.h"
#include "tenon/abi/runtime_api.h"
#include "tests/system/fuzz/harness.h"

namespace {

std::string with_true_checksums(std::string file) {
  using tenon::artifact::checksum;
  tenon::artifact::FileHeader header;
  if (file.size() < sizeof header) return file;
  std::memcpy(&header, file.data(), sizeof header);
  header.file_bytes = file.size();
  if (header.metadata_offset >= sizeof header && header.metadata_offset <= file.size()) {
    header.metadata_bytes = file.size() - header.metadata_offset;
    header.metadata_checksum = checksum(&file[header.metadata_offset], header.metadata_bytes);
  }
  header.header_checksum = checksum(header);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace

TENON_FUZZ() {
  using namespace tenon;
  const std::string path = fuzz::as_file("input.tenon", with_true_checksums(std::string(input)));
  fuzz::accepts([&] { abi::describe_artifact(path); });
}
