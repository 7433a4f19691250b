// The intrinsics of integer products.
#pragma once

#include <string_view>

namespace tenon::cpu {

// A target that leaves the pass "integer-products" on must emit these two. Each takes (a, b, sum)
// of I32, and adds the products of the integers packed in a and b.
//
// Two signed 16-bit integers in each: x86's vpmaddwd.
inline constexpr std::string_view kDotPairs = "dot_pairs";
// Four bytes in each, unsigned in a and signed in b. The sum of the first two products, and that of
// the last two, may saturate to 16 bits, as in x86's vpmaddubsw.
inline constexpr std::string_view kDotBytes = "dot_bytes";

// A target whose Machine `rounds_activations` must emit these three, for whole vectors.
//
// (greatest, words...) and a place: the I32 dot product of the words' bytes with as many there,
// which are signed and not -128. `greatest` is a literal that the words' unsigned bytes do not
// exceed, or -1 if they are signed. It is below 128 without VNNI.
inline constexpr std::string_view kDotQuads = "dot_quads";
// The literals (greatest, words, rows, vectors) and two places: the same for each row and vector,
// row after row. The first place is [word, kPanelRows], and the second [row, kBlockQuads].
inline constexpr std::string_view kDotTile = "dot_tile";
// (four literal words, codes): each byte of `codes`, which is below 16, picks one of the words'.
inline constexpr std::string_view kLookUpBytes = "look_up_bytes";

}  // namespace tenon::cpu
