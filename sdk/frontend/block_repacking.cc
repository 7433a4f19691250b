// Brings the rows of a BlockFormat into the layout of packed weights.
#include <cmath>
#include <cstring>

#include "tenon/sdk/frontend/block_formats.h"

namespace tenon::frontend {
namespace {

template <typename Number>
Number read_unaligned(const uint8_t* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

float read_float(const uint8_t* block, const BlockFormat::Float& field) {
  const uint8_t* bytes = block + field.offset;
  if (field.dtype == DType::U8) return std::ldexp(1.0F, *bytes - 128);
  const float value =
      field.dtype == DType::F32 ? read_unaligned<float>(bytes) : read_unaligned<Float16>(bytes);
  return field.sign < 0 ? -value : value;
}

// It works on a Word's worth of numbers at once.
template <typename Word>
void add_bits(const uint8_t* block, const BlockFormat::Bits piece, int64_t below, uint8_t* to) {
  const Word mask = std::numeric_limits<Word>::max() / 0xff * ((1U << piece.bits) - 1);
  const int64_t first = piece.only_from.value_or(0);
  const int64_t end = first + (piece.planes() * piece.bits);
  for (int64_t run = piece.offset; run < piece.offset + piece.bytes; run += piece.run) {
    for (int64_t shift = first; shift < end; shift += piece.bits) {
      for (int64_t i = 0; i < piece.run; i += sizeof(Word), to += sizeof(Word)) {
        const Word bits = (read_unaligned<Word>(block + run + i) >> shift) & mask;
        const Word sum = read_unaligned<Word>(to) | (bits << below);
        std::memcpy(to, &sum, sizeof sum);
      }
    }
  }
}

// `to` must hold zeros.
void read_integers(const uint8_t* block, const BlockFormat::Numbers& numbers, uint8_t* to) {
  for (const std::vector<BlockFormat::Bits>& pieces : numbers.stretches) {
    int64_t below = 0;
    for (const BlockFormat::Bits& piece : pieces) {
      (piece.run % 8 == 0 ? add_bits<uint64_t> : add_bits<uint8_t>)(block, piece, below, to);
      below += piece.bits;
    }
    to += pieces[0].bytes * pieces[0].planes();
  }
}

}  // namespace

PackedMatrix pack_blocks(const BlockFormat& format, int64_t rows, int64_t depth,
                         const std::function<const uint8_t*(int64_t)>& read_row) {
  const int64_t values = format.values();
  const int64_t factors = format.factors.count();
  sdk::Packing packing{
      .rows = rows,
      .depth = depth,
      .zero = format.codes.is_signed ? 128 : format.codes.zero,
      .table = format.table,
      .scale_span = values,
      .factor_span = factors > 0 ? values / factors : 0,
      .offset = format.minimum ? sdk::Packing::Offset::Minimum : sdk::Packing::Offset::None};
  for (const BlockFormat::Bits& piece : format.codes.stretches[0]) packing.bits += piece.bits;

  return pack_codes(packing, [&](int64_t index, UnpackedRow& row) {
    const uint8_t* block = read_row(index);
    for (int64_t i = 0; i < depth / values; ++i, block += format.bytes) {
      read_integers(block, format.codes, row.codes.data() + (i * values));
      read_integers(block, format.factors, row.factors[0].data() + (i * factors));
      read_integers(block, format.minimum_factors, row.factors[1].data() + (i * factors));
      row.scales[0][i] = read_float(block, format.scale);
      if (format.minimum) row.scales[1][i] = read_float(block, *format.minimum);
    }
    for (uint8_t& factor : row.factors[0]) factor -= format.factors.zero;
    if (!format.codes.is_signed) return;
    for (uint8_t& code : row.codes) code ^= 0x80;
  });
}

}  // namespace tenon::frontend
