// The layout of an artifact file. Numbers are little-endian, and the gaps hold zeros.
//
//   | FileHeader | blob | blob | ... | metadata (artifact.fbs) |
#pragma once

#include <xxhash.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tenon/artifact_generated.h"

namespace tenon::artifact {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::array<char, 8> kMagic{'\x89', 'T', 'E', 'N', 'O', 'N', '\r', '\n'};
// Each version is a superset of those before it.
inline constexpr uint64_t kFormatVersion = 2;
// The metadata and every blob start at a multiple of this.
inline constexpr uint64_t kAlignment = 64;
// A blob of at least this size starts at a multiple of it.
inline constexpr uint64_t kPageBytes = 4096;

inline uint64_t checksum(const void* data, size_t bytes) { return XXH3_64bits(data, bytes); }

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint64_t format_version = kFormatVersion;
  uint64_t file_bytes = 0;
  uint64_t metadata_offset = 0;
  uint64_t metadata_bytes = 0;
  uint64_t metadata_checksum = 0;
  uint64_t reserved = 0;
  uint64_t header_checksum = 0;  // checksum(*this)
};
static_assert(sizeof(FileHeader) == kAlignment);

inline uint64_t checksum(const FileHeader& header) {
  return checksum(&header, offsetof(FileHeader, header_checksum));
}

}  // namespace tenon::artifact
