// Reads an artifact.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "tenon/abi/artifact_format.h"
#include "tenon/support/mapping.h"

namespace tenon::runtime {

// Some of an artifact's blobs. They must not outlive their ArtifactFile.
struct Blobs {
  std::map<uint32_t, std::span<const std::byte>> by_index;
  // Empty where they lie in the mapped file.
  Mapping copies;
};

// What it gives stays as it is when the file is written: it maps only a file that cannot change,
// or one that the caller vouches for, and otherwise copies what is asked for.
class ArtifactFile {
 public:
  // Verifies all of the file but the blobs' contents.
  explicit ArtifactFile(std::string path, bool will_not_change = false);

  size_t size() const { return size_; }
  uint64_t format_version() const { return format_version_; }
  const artifact::ArtifactT& metadata() const { return metadata_; }

  // Verifies their checksums.
  Blobs read_blobs(const std::set<uint32_t>& indices) const;
  // The same for all that the programs use, in no more memory than the largest takes.
  void verify_blobs() const;
  // No blob can be read afterwards.
  void close() { file_.reset(); }

 private:
  artifact::FileHeader read_header() const;
  void read_metadata(const artifact::FileHeader& header);
  bool holds(uint64_t offset, uint64_t bytes) const;
  [[noreturn]] void damaged(std::string_view how) const;

  std::string path_;
  std::optional<RegularFile> file_;
  size_t size_;
  uint64_t format_version_ = 0;
  // Empty unless the file is mapped.
  Mapping mapping_;
  artifact::ArtifactT metadata_;
};

}  // namespace tenon::runtime
