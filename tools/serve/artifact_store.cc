#include "tenon/serve/artifact_store.h"

#include <algorithm>

namespace tenon::serve {
namespace {

constexpr std::string_view kCacheName = "serve";

}  // namespace

Value ArtifactStore::offer(const Value& pieces) {
  lacking_.clear();
  offered_.clear();
  Artifact& artifact = offered_.emplace_back();
  std::vector<Piece> all;
  for (const Value& item : items_of(pieces)) {
    const Piece& piece = all.emplace_back(
        Piece{artifact.bytes, item[1].as_integer(), std::string(item[0].as_bytes())});
    if (piece.bytes < 0 || piece.bytes > kLargestPiece) fail("a piece has {} bytes", piece.bytes);
    artifact.bytes += piece.bytes;
  }
  if (artifact.bytes > platform::physical_memory()) {
    fail("the artifact takes {} MiB, and the machine has {} MiB of memory; quantise its weights",
         artifact.bytes >> 20, platform::physical_memory() >> 20);
  }
  std::vector<Value> numbers;
  for (int64_t number = 0; number < std::ssize(all); ++number) {
    const Piece& piece = all[number];
    if (const std::optional<std::string> contents = find(piece)) {
      artifact.file.write_at(piece.offset, *contents);
    } else {
      lacking_.push_back(piece);
      numbers.push_back(Value::integer(number));
    }
    artifact.pieces.emplace(piece.digest, piece);
  }
  return Value::list(std::move(numbers));
}

std::optional<std::string> ArtifactStore::find(const Piece& piece) const {
  for (const Artifact& artifact : whole_) {
    const auto found = artifact.pieces.find(piece.digest);
    if (found == artifact.pieces.end()) continue;
    return read_piece(RegularFile(artifact.file.path()), found->second);
  }
  if (piece.bytes < kLeastPieceOfItsOwn) return std::nullopt;
  return cache_.entry(kCacheName, {piece.digest}).read();
}

void ArtifactStore::add_pieces(const Value& contents) {
  for (const Value& item : items_of(contents)) {
    const std::string_view bytes = item.as_bytes();
    if (lacking_.empty() || digest_of(bytes) != lacking_.front().digest) {
      fail("the artifact changed while it was being sent; try again once it is complete");
    }
    const Piece& piece = lacking_.front();
    offered_.front().file.write_at(piece.offset, bytes);
    if (piece.bytes >= kLeastPieceOfItsOwn) cache_.entry(kCacheName, {piece.digest}).write(bytes);
    lacking_.pop_front();
  }
}

std::string ArtifactStore::complete() {
  if (offered_.empty() || !lacking_.empty()) fail("the artifact has not been sent whole");
  make_room();
  whole_.splice(whole_.begin(), offered_);
  whole_.front().file.seal();
  return whole_.front().file.shared_path();
}

// The smallest go first, since they are the quickest to send again. A loaded model keeps its own.
void ArtifactStore::make_room() {
  constexpr size_t kMostArtifacts = 64;
  const auto most_bytes = static_cast<int64_t>(platform::physical_memory() / 4);
  const Artifact& newest = offered_.front();
  int64_t bytes = newest.bytes;
  for (const Artifact& artifact : whole_) bytes += artifact.bytes;
  // The older of two that are as large goes first. The newest stays, however small it is.
  while (!whole_.empty() && (bytes > most_bytes || whole_.size() >= kMostArtifacts)) {
    const auto smallest =
        std::ranges::min_element(whole_.rbegin(), whole_.rend(), {}, &Artifact::bytes);
    bytes -= smallest->bytes;
    whole_.erase(std::next(smallest).base());
  }
}

}  // namespace tenon::serve
