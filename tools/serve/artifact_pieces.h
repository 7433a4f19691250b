// Cuts an artifact so that the same weights make the same pieces in any other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/support/regular_file.h"

namespace tenon::serve {

// A smaller blob stays in one piece with its neighbours.
inline constexpr int64_t kLeastPieceOfItsOwn = 16 << 10;
inline constexpr int64_t kLargestPiece = 4 << 20;

struct Piece {
  int64_t offset = 0;
  int64_t bytes = 0;
  std::string digest;
};

// In order, and without gaps.
std::vector<Piece> cut_into_pieces(const RegularFile& artifact);
std::string read_piece(const RegularFile& file, const Piece& piece);
std::string digest_of(std::string_view contents);

}  // namespace tenon::serve
