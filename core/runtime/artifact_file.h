// Reads an artifact.
#pragma once

#include <span>
#include <string>

#include "tenon/abi/artifact_format.h"
#include "tenon/runtime/mapping.h"

namespace tenon::runtime {

class ArtifactFile {
 public:
  // Maps the file, and verifies all of it but the blobs' contents.
  explicit ArtifactFile(std::string path);

  size_t size() const { return mapping_.size(); }
  const artifact::ArtifactT& metadata() const { return metadata_; }

  std::span<const std::byte> blob(uint32_t index) const;
  // Verifies the checksums of the blobs that a program uses, which reads them all.
  void verify_blobs(const artifact::ProgramT& program) const;

 private:
  artifact::FileHeader read_header() const;
  void read_metadata(const artifact::FileHeader& header);
  bool holds(uint64_t offset, uint64_t bytes) const;
  [[noreturn]] void damaged(std::string_view how) const;

  std::string path_;
  Mapping mapping_;
  artifact::ArtifactT metadata_;
};

}  // namespace tenon::runtime
