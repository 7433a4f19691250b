// Lets a fuzzer's changes to an artifact get past its checksums.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "tenon/abi/artifact_format.h"

namespace tenon::fuzz {

inline void mend_blobs(std::string& file, uint64_t metadata_offset) {
  // A copy is aligned.
  std::vector<uint8_t> metadata(file.begin() + static_cast<int64_t>(metadata_offset), file.end());
  flatbuffers::Verifier verifier(metadata.data(), metadata.size());
  if (!artifact::VerifyArtifactBuffer(verifier)) return;
  const auto* blobs = artifact::GetArtifact(metadata.data())->blobs();
  for (size_t i = 0; blobs != nullptr && i < blobs->size(); ++i) {
    const uint8_t* place = blobs->Data() + (i * sizeof(artifact::Blob));
    artifact::Blob blob;
    std::memcpy(&blob, place, sizeof blob);
    if (blob.offset() > file.size() || blob.bytes() > file.size() - blob.offset()) continue;
    blob = {blob.offset(), blob.bytes(), artifact::checksum(&file[blob.offset()], blob.bytes())};
    std::memcpy(&file[metadata_offset + (place - metadata.data())], &blob, sizeof blob);
  }
}

inline std::string with_true_checksums(std::string file) {
  artifact::FileHeader header;
  if (file.size() < sizeof header) return file;
  std::memcpy(&header, file.data(), sizeof header);
  header.file_bytes = file.size();
  if (header.metadata_offset >= sizeof header && header.metadata_offset <= file.size()) {
    mend_blobs(file, header.metadata_offset);
    header.metadata_bytes = file.size() - header.metadata_offset;
    header.metadata_checksum =
        artifact::checksum(&file[header.metadata_offset], header.metadata_bytes);
  }
  header.header_checksum = artifact::checksum(header);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace tenon::fuzz
