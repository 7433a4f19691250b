// The intrinsics of the integer GEMM. A target that leaves the pass "integer-products" on must emit
// them. Each takes (a, b, sum) of I32, and adds the products of the integers packed in a and b.
#pragma once

#include <string_view>

namespace tenon::cpu {

// Two signed 16-bit integers in each: x86's vpmaddwd.
inline constexpr std::string_view kDotPairs = "dot_pairs";
// Four bytes in each, unsigned in a and signed in b. The sum of the first two products, and that of
// the last two, may saturate to 16 bits, as in x86's vpmaddubsw.
inline constexpr std::string_view kDotBytes = "dot_bytes";

}  // namespace tenon::cpu
