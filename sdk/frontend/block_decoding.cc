// Decodes a BlockFormat in a graph. All values here are [blocks, count].
#include "tenon/sdk/frontend/block_formats.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

Value decode_float(Value blocks, const BlockFormat::Float& field) {
  const DType wide = field.dtype == DType::F16 ? DType::U16 : DType::U32;
  std::vector<Value> bytes;
  for (int64_t i = 0; i < size_of(field.dtype); ++i)
    bytes.push_back(shift_left(cast(slice_axis(blocks, 1, field.offset + i, 1), wide), 8 * i));
  const Value bits = fold(Op::Or, bytes);
  if (field.dtype != DType::U8) return widen(bitcast(bits, field.dtype)) * field.sign;
  // The two least are subnormal.
  const Value e = cast(bits, DType::I32);
  return bitcast(select(less(e, scalar_like(e, int64_t{2})), shift_left(e + 1.0, 21),
                        shift_left(e + -1.0, 23)),
                 DType::F32);
}

Value decode_bits(Value blocks, const BlockFormat::Bits& piece) {
  const Value runs = reshape(slice_axis(blocks, 1, piece.offset, piece.bytes),
                             {blocks.shape()[0], piece.bytes / piece.run, 1, piece.run});
  const Value shifts =
      positions(blocks.graph(), DType::U8, piece.planes(), 0, 2) * static_cast<double>(piece.bits) +
      static_cast<double>(piece.only_from.value_or(0));
  return flatten_from(low_bits(operation(Op::ShiftRight, {runs, shifts}), piece.bits), 1);
}

Value decode_integers(Value blocks, const BlockFormat::Numbers& numbers) {
  std::vector<Value> stretches;
  for (const std::vector<BlockFormat::Bits>& pieces : numbers.stretches) {
    std::vector<Value> parts;
    int64_t below = 0;
    for (const BlockFormat::Bits& piece : pieces)
      parts.push_back(
          shift_left(decode_bits(blocks, piece), std::exchange(below, below + piece.bits)));
    stretches.push_back(fold(Op::Or, parts));
  }
  const Value all = concat(stretches, 1);
  return cast(numbers.is_signed ? bitcast(all, DType::I8) : all, DType::I32) +
         static_cast<double>(-numbers.zero);
}

Value decode_format(const BlockFormat& format, Value blocks) {
  const auto times_factors = [&](const BlockFormat::Float& field,
                                 const BlockFormat::Numbers& factors) {
    const Value whole = decode_float(blocks, field);
    if (factors.count() == 0) return whole;
    return repeat_elements(whole * cast(decode_integers(blocks, factors), DType::F32), 1,
                           format.values() / factors.count());
  };
  const Value codes = decode_integers(blocks, format.codes);
  const Value levels =
      format.table.empty()
          ? cast(codes, DType::F32)
          : gather(blocks.graph().add_constant(vector_of(DType::F32, format.table)), codes, 0);
  const Value scaled = times_factors(format.scale, format.factors) * levels;
  return format.minimum ? scaled + times_factors(*format.minimum, format.minimum_factors) : scaled;
}

}  // namespace

Value decode_blocks(const BlockFormat& format, Value bytes, const Shape& shape) {
  if (shape.empty() || mod(shape.back(), format.values()) != 0) {
    fail("the rows of {} do not fill blocks of {} values", to_string(shape), format.values());
  }
  const Dim blocks = floor_div(element_count(shape), format.values());
  if (bytes.dtype() != DType::U8) fail("packed blocks must be uint8");
  require_same_size(element_count(bytes.shape()), blocks * format.bytes,
                    "the bytes do not fit the shape");
  return decode_weights(format.name, bytes, [&](Value packed) {
    return reshape(decode_format(format, reshape(packed, {blocks, format.bytes})), shape);
  });
}

}  // namespace tenon::frontend
