// The intrinsics of integer products.
#pragma once

#include <string_view>

namespace tenon::cpu {

// A target that leaves the pass "integer-products" on must emit those of word_products.h that its
// Machine's word_unit() has, and with `multiplies_matrices` these two, for whole vectors.
//
// (a00, a01, a10, a11, b0, b1, upper, lower): two steps of kDotSignedBytes for two rows, where aij
// is row i's word at step j. The two vectors of sums are in an order of the target's choosing.
inline constexpr const char* kDotMatrices = "dot_matrices";
// (upper, lower): those sums, as a vector for each row.
inline constexpr const char* kSeparateRows = "separate_rows";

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
