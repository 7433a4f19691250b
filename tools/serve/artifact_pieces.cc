#include "tenon/serve/artifact_pieces.h"

#include <algorithm>
#include <set>

#include "tenon/abi/artifact_format.h"

namespace tenon::serve {
namespace {

// Where each large blob starts and ends, and the file does.
std::set<uint64_t> cuts_of(const RegularFile& file) {
  artifact::FileHeader header;
  file.read(0, &header, sizeof header);
  std::vector<uint8_t> metadata(std::min(header.metadata_bytes, file.size()));
  file.read(header.metadata_offset, metadata.data(), metadata.size());
  if (artifact::checksum(metadata.data(), metadata.size()) != header.metadata_checksum) {
    fail("{} changed while it was being read; try again once it is complete", file.path());
  }
  std::set<uint64_t> cuts{file.size()};
  const auto* blobs = artifact::GetArtifact(metadata.data())->blobs();
  if (blobs == nullptr) return cuts;
  for (const artifact::Blob* blob : *blobs) {
    if (blob->bytes() < kLeastPieceOfItsOwn) continue;
    cuts.insert({blob->offset(), blob->offset() + blob->bytes()});
  }
  return cuts;
}

}  // namespace

std::vector<Piece> cut_into_pieces(const RegularFile& artifact) {
  std::vector<Piece> pieces;
  int64_t offset = 0;
  for (const uint64_t cut : cuts_of(artifact)) {
    while (offset < cut) {
      Piece piece{offset, std::min<int64_t>(kLargestPiece, static_cast<int64_t>(cut) - offset)};
      piece.digest = digest_of(read_piece(artifact, piece));
      offset += piece.bytes;
      pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

std::string read_piece(const RegularFile& file, const Piece& piece) {
  std::string contents(piece.bytes, '\0');
  file.read(piece.offset, contents.data(), contents.size());
  return contents;
}

std::string digest_of(std::string_view contents) {
  const XXH128_hash_t hash = XXH3_128bits(contents.data(), contents.size());
  return {reinterpret_cast<const char*>(&hash), sizeof hash};
}

}  // namespace tenon::serve
