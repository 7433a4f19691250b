// Copies tiles of a matrix to shared memory, with zeros beyond its edges.
#pragma once

#include "tenon/sdk/gpu/matrix.h"
#include "tenon/sdk/gpu/shared_tile.h"

namespace tenon::sdk::gpu {

// The two halves of a copy are apart so that the wait for memory can overlap with other work.
class TileCopy {
 public:
  using Words = std::vector<loop::Value>;

  // A tile's first line is a multiple of its lines, and its first depth of its depth.
  struct Origin {
    Dim line;
    Dim k;
    // Where this is false, the tile is all zeros.
    loop::Predicate wanted;
  };

  TileCopy(Workgroups& groups, Matrix matrix, const SharedTile& tile);

  // The thread's share, in registers.
  Words fetch(const Origin& origin) const;
  // Sends what the device can copy asynchronously straight to the place that is `shift` past the
  // tile's own, which must be free, and fetches the rest.
  Words start(const Origin& origin, const Dim& shift = 0) const;
  // Stores what either of those gave.
  void finish(const Words& words, const Dim& shift = 0) const;

 private:
  // One of a thread's vectors.
  struct Piece {
    Dim row;
    Dim word;
    loop::Value exists;
  };
  Piece piece(int64_t number) const;
  // In the order of their bits, and of the tile's type.
  std::vector<loop::Value> elements_of(const Piece& piece, const Origin& origin) const;
  Words words_of(const std::vector<loop::Value>& elements) const;

  Workgroups& groups_;
  Matrix matrix_;
  SharedTile tile_;
  // The words of a piece.
  int64_t width_;
  int64_t pieces_;
};

// Once each thread has ended a group of the copies that it started, and has awaited all but the
// `newest` groups, a barrier makes the others' tiles whole.
void end_copy_group(Workgroups& groups);
void await_copies(Workgroups& groups, int64_t newest);

}  // namespace tenon::sdk::gpu
