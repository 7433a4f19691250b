#include "tenon/sdk/frontend/block_formats.h"

namespace tenon::frontend {
namespace {

using Bits = BlockFormat::Bits;
using Numbers = BlockFormat::Numbers;
using Float = BlockFormat::Float;

Numbers of(std::vector<Bits> lowest_first, int64_t zero = 0) {
  return {{std::move(lowest_first)}, zero};
}
Numbers signed_bytes(int64_t offset, int64_t count) {
  return {{std::vector<Bits>{{offset, count}}}, 0, true};
}
Numbers nibbles(int64_t offset, int64_t zero = 0) { return of({{offset, 16, 4}}, zero); }
Numbers five_bits(int64_t offset, int64_t zero = 0) {
  return of({{offset + 4, 16, 4}, {offset, 4, 1, 1}}, zero);
}

// Twelve bytes hold eight factors of 6 bits for the scale, and eight for the minimum.
BlockFormat with_six_bit_factors(std::string_view name, int64_t type, int64_t bytes,
                                 Numbers codes) {
  const auto eight = [](int64_t offset, int64_t nibble) {
    return Numbers{{std::vector<Bits>{{offset, 4, 6, 4, 0}},
                    std::vector<Bits>{{12, 4, 4, 4, nibble}, {offset, 4, 2, 4, 6}}}};
  };
  return {name,        type,       bytes, {0}, std::move(codes), {}, Float{2, DType::F16, -1},
          eight(4, 0), eight(8, 4)};
}

std::vector<BlockFormat> make_formats() {
  const Ints nonlinear{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  // Twice the values of float4_e2m1fn, with no negative zero.
  const Ints float4{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  return {
      {"iq4_nl", 20, 18, {0}, nibbles(2), nonlinear},
      {"iq4_xs",
       23,
       136,
       {0},
       of({{8, 128, 4, 16}}),
       nonlinear,
       {},
       of({{4, 4, 4, 1}, {2, 2, 2, 1}}, 32)},
      {"mxfp4", 39, 17, {0, DType::U8}, nibbles(1), float4},
      {"q1_0", 41, 18, {0}, of({{2, 16, 1, 1}}), {-1, 1}},
      {"q2_0", 42, 18, {0}, of({{2, 16, 2, 1}}, 1)},
      {"q2_k",
       10,
       84,
       {80},
       of({{16, 64, 2, 32}}),
       {},
       Float{82, DType::F16, -1},
       of({{0, 16, 4, 16, 0}}),
       of({{0, 16, 4, 16, 4}})},
      {"q3_k",
       11,
       110,
       {108},
       of({{32, 64, 2, 32}, {0, 32, 1}}, 4),
       {},
       {},
       of({{96, 8, 4}, {104, 4, 2}}, 32)},
      {"q4_0", 2, 18, {0}, nibbles(2, 8)},
      {"q4_1", 3, 20, {0}, nibbles(4), {}, Float{2}},
      with_six_bit_factors("q4_k", 12, 144, of({{16, 128, 4, 32}})),
      {"q5_0", 6, 22, {0}, five_bits(2, 16)},
      {"q5_1", 7, 24, {0}, five_bits(4), {}, Float{2}},
      with_six_bit_factors("q5_k", 13, 176, of({{48, 128, 4, 32}, {16, 32, 1}})),
      {"q6_k",
       14,
       210,
       {208},
       of({{0, 128, 4, 64}, {128, 64, 2, 32}}, 32),
       {},
       {},
       signed_bytes(192, 16)},
      {"q8_0", 8, 34, {0}, signed_bytes(2, 32)},
      {"q8_1", 9, 36, {0}, signed_bytes(4, 32)},
      {"q8_k", 15, 292, {0, DType::F32}, signed_bytes(4, 256)},
      {"tq2_0", 35, 66, {64}, of({{0, 64, 2, 32}}, 1)},
  };
}

}  // namespace

int64_t BlockFormat::Numbers::count() const {
  int64_t total = 0;
  for (const std::vector<Bits>& stretch : stretches)
    total += stretch[0].bytes * stretch[0].planes();
  return total;
}

std::span<const BlockFormat> block_formats() {
  static const std::vector<BlockFormat> kFormats = make_formats();
  return kFormats;
}

}  // namespace tenon::frontend
