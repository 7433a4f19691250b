#include "tenon/sdk/packed_reader.h"

#include <array>
#include <cmath>

namespace tenon::sdk {

loop::Value PackedReader::distance(const Dim& bits) {
  if (bits.is_constant()) return word(bits.constant());
  return b_.convert(Op::Bitcast, b_.index_value(bits, DType::I32), DType::U32);
}

loop::Value PackedReader::quad(const Place& at, const Dim& quad) {
  std::optional<loop::Value> codes;
  for (const BitPlane& plane : packing_.planes()) {
    loop::Value bits =
        writer_.read_stored_operand(first_, position_of(Values, at, 0, plane.word_of(quad)));
    const auto shift = [&](Op op, const Dim& by) {
      if (by != 0) bits = b_.compute(op, {bits, distance(by)});
    };
    // What the two shifts have in common is left out if it is known.
    const Dim down = plane.shift_of(quad);
    const int64_t common = std::min(down.bounds().min, plane.first);
    shift(Op::ShiftRight, down - common);
    shift(Op::ShiftLeft, plane.first - common);
    if (plane.bits < 8) bits = b_.compute(Op::And, {bits, word(plane.mask() << plane.first)});
    codes = codes ? b_.compute(Op::Or, {*codes, bits}) : bits;
  }
  return codes.value();
}

PackedReader::Parameters PackedReader::parameters(const Place& at, const Dim& first) {
  const bool has_zero_points = packing_.offset == Packing::Offset::ZeroPoint;
  const auto read = [&](Part part, int64_t kind) {
    return read_float(part, position_of(part, at, first, kind));
  };
  const auto scaled = [&](int64_t kind) {
    const loop::Value scale = read(Scales, kind);
    if (packing_.factor_span == 0 || has_zero_points) return scale;
    return b_.compute(Op::Mul, {scale, read(Factors, kind)});
  };
  Parameters result{scaled(0), b_.literal(DType::F32, packing_.zero)};
  if (has_zero_points) result.zero = b_.compute(Op::Add, {result.zero, read(Factors, 0)});
  if (packing_.offset == Packing::Offset::Minimum) result.minimum = scaled(1);
  return result;
}

loop::Value PackedReader::weight(const Place& at, const Dim& position) {
  if (packing_.bits == 0) return read_float(Values, position_of(Values, at, 0, position));
  const auto [scale, zero, minimum] =
      parameters(at, floor_div(position, packing_.group()) * packing_.group());
  loop::Value value = level(at, position);
  if (b_.literal_of(zero) != Scalar(0.0)) value = b_.compute(Op::Sub, {value, zero});
  return minimum ? b_.compute(Op::MulAdd, {value, scale, *minimum})
                 : b_.compute(Op::Mul, {value, scale});
}

// The code becomes the low bits of a float whose last place but `shift` is worth 1. That float is
// made from the scale. A constant would cost NVIDIA's GPUs a second instruction for each weight,
// and their compiler would not start to load the scale before the block's end.
loop::Value PackedReader::centered_level(const Place& at, int64_t position, const Parameters& by) {
  if (!packing_.table.empty()) return b_.compute(Op::Sub, {level(at, position), by.zero});
  loop::Value bytes = quad(at, position / 4);
  if (position % 4 >= 2) bytes = b_.compute(Op::ShiftRight, {bytes, word(16)});
  const int64_t shift = position % 2 * 8;
  const loop::Value power = b_.literal(DType::F32, std::ldexp(1.0, static_cast<int>(23 - shift)));
  const loop::Value base = b_.compute(Op::MulAdd, {by.scale, b_.literal(DType::F32, 0.0), power});
  const loop::Value bits = b_.compute(Op::Or, {b_.compute(Op::And, {bytes, word(0xff << shift)}),
                                               b_.convert(Op::Bitcast, base, DType::U32)});
  return b_.compute(
      Op::Sub, {b_.convert(Op::Bitcast, bits, DType::F32), b_.compute(Op::Add, {by.zero, power})});
}

std::vector<loop::Value> PackedReader::table_words(int64_t bias) {
  std::array<int64_t, 4> words{};
  for (size_t i = 0; i < packing_.table.size(); ++i)
    words.at(i / 4) |= ((packing_.table[i] + bias) & 0xff) << (i % 4 * 8);
  return {word(words[0]), word(words[1]), word(words[2]), word(words[3])};
}

void PackedReader::prefetch(const Dim& panel, const Dim& block) {
  constexpr int64_t kLineBytes = 64;
  const auto ask = [&](Part part, int64_t rows) {
    const Storage storage = writer_.operand_storage(first_ + part);
    const Dim start = position_of(part, {panel, 0, block}, 0, 0);
    for (int64_t i = 0; i < rows * kPanelRows; i += kLineBytes / size_of(storage.dtype))
      b_.prefetch(writer_.input(storage), start + i);
  };
  ask(Values, packing_.bits == 0 ? kBlockValues : packing_.bits);
  if (packing_.bits > 0) ask(Scales, packing_.kinds());
  if (packing_.factor_span > 0) ask(Factors, packing_.kinds());
}

// `kind` is the place along the axis before the last.
Dim PackedReader::position_of(Part part, const Place& at, const Dim& first, const Dim& kind) const {
  int64_t span = kBlockValues;
  int64_t kinds = packing_.bits == 0 ? kBlockValues : packing_.bits;
  if (part != Values) {
    span = part == Scales ? packing_.scale_span : packing_.factor_span;
    kinds = packing_.kinds();
  }
  const Dim along =
      at.panel * (packing_.depth / span) + floor_div(at.block * kBlockValues + first, span);
  return (along * kinds + kind) * kPanelRows + at.row;
}

loop::Value PackedReader::read_float(Part part, const Dim& position) {
  return b_.convert(Op::Cast, writer_.read_stored_operand(first_ + part, position), DType::F32);
}

loop::Value PackedReader::level(const Place& at, const Dim& position) {
  const auto byte_at = [&](loop::Value bytes, loop::Value shift) {
    return b_.compute(Op::And, {b_.compute(Op::ShiftRight, {bytes, shift}), word(0xff)});
  };
  const auto as_float = [&](loop::Value byte) {
    return b_.convert(Op::Cast, b_.convert(Op::Bitcast, byte, DType::I32), DType::F32);
  };
  const loop::Value code =
      byte_at(quad(at, floor_div(position, 4)), distance(mod(position, 4) * 8));
  if (packing_.table.empty()) return as_float(code);

  constexpr int64_t kBias = 128;
  const auto by_bit = [&](int64_t bit, loop::Value clear, loop::Value set) {
    const loop::Value is_clear =
        b_.compute(Op::Equal, {b_.compute(Op::And, {code, word(bit)}), word(0)});
    return b_.compute(Op::Select, {is_clear, clear, set});
  };
  const std::vector<loop::Value> words = table_words(kBias);
  const loop::Value first_half = by_bit(4, words[0], words[1]);
  const loop::Value entries = by_bit(8, first_half, by_bit(4, words[2], words[3]));
  const loop::Value shift =
      b_.compute(Op::ShiftLeft, {b_.compute(Op::And, {code, word(3)}), word(3)});
  return b_.compute(Op::Sub, {as_float(byte_at(entries, shift)), b_.literal(DType::F32, kBias)});
}

}  // namespace tenon::sdk
