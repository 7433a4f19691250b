#include "tenon/sdk/frontend/block_formats.h"

#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// All values here are [blocks, count].
Value field(Value blocks, int64_t offset, int64_t count) {
  return slice_axis(blocks, 1, offset, count);
}

Value little_endian(Value blocks, int64_t offset, DType dtype) {
  const DType bits = size_of(dtype) == 2 ? DType::U16 : DType::U32;
  std::vector<Value> bytes;
  for (int64_t i = 0; i < size_of(dtype); ++i)
    bytes.push_back(shift_left(cast(field(blocks, offset + i, 1), bits), 8 * i));
  return bitcast(fold(Op::Or, bytes), dtype);
}

Value as_float(Value x) { return cast(x, DType::F32); }
Value half_at(Value blocks, int64_t offset) {
  return as_float(little_endian(blocks, offset, DType::F16));
}
Value signed_bytes(Value blocks, int64_t offset, int64_t count) {
  return as_float(bitcast(field(blocks, offset, count), DType::I8));
}

// Each `run` of bytes gives the lowest `bits` of all its bytes, then the next, and so on.
Value planes(Value blocks, int64_t offset, int64_t count, int64_t bits, int64_t run) {
  const Value runs =
      reshape(field(blocks, offset, count), {blocks.shape()[0], count / run, 1, run});
  const Value shifts =
      positions(blocks.graph(), DType::U8, 8 / bits, 0, 2) * static_cast<double>(bits);
  return flatten_from(low_bits(operation(Op::ShiftRight, {runs, shifts}), bits), 1);
}

// One of `each` for each equal part of the block's `values`.
Value spread(Value each, int64_t values) {
  return repeat_elements(each, 1, values / each.shape()[1].constant());
}

Value looked_up(Value codes, const Ints& table) {
  return gather(codes.graph().add_constant(vector_of(DType::F32, table)), cast(codes, DType::I32),
                0);
}

Value nonlinear(Value codes) {
  return looked_up(codes,
                   {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

// Twice the values of float4_e2m1fn, with no negative zero.
Value doubled_float4(Value codes) {
  return looked_up(codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

Value four_bits(Value b, int64_t offset) { return planes(b, offset, 16, 4, 16); }
Value five_bits(Value b, int64_t offset) {
  return four_bits(b, offset + 4) | shift_left(planes(b, offset, 4, 1, 1), 4);
}

Value decode_q4_0(Value b) { return half_at(b, 0) * (as_float(four_bits(b, 2)) + -8.0); }
Value decode_q4_1(Value b) { return half_at(b, 0) * as_float(four_bits(b, 4)) + half_at(b, 2); }
Value decode_q5_0(Value b) { return half_at(b, 0) * (as_float(five_bits(b, 2)) + -16.0); }
Value decode_q5_1(Value b) { return half_at(b, 0) * as_float(five_bits(b, 4)) + half_at(b, 2); }
Value decode_q8_0(Value b) { return half_at(b, 0) * signed_bytes(b, 2, 32); }
Value decode_q8_1(Value b) { return half_at(b, 0) * signed_bytes(b, 4, 32); }
Value decode_q8_k(Value b) { return little_endian(b, 0, DType::F32) * signed_bytes(b, 4, 256); }
Value decode_q2_0(Value b) { return half_at(b, 0) * (as_float(planes(b, 2, 16, 2, 1)) + -1.0); }
Value decode_tq2_0(Value b) { return half_at(b, 64) * (as_float(planes(b, 0, 64, 2, 32)) + -1.0); }
Value decode_iq4_nl(Value b) { return half_at(b, 0) * nonlinear(four_bits(b, 2)); }
Value decode_q1_0(Value b) {
  return half_at(b, 0) * (as_float(planes(b, 2, 16, 1, 1)) * 2.0 + -1.0);
}

Value part_scales(Value scale, Value factors) { return spread(scale * factors, 256); }

Value decode_q2_k(Value b) {
  const Value both = field(b, 0, 16);
  return part_scales(half_at(b, 80), as_float(low_bits(both, 4))) *
             as_float(planes(b, 16, 64, 2, 32)) -
         part_scales(half_at(b, 82), as_float(shift_right(both, 4)));
}

Value decode_q3_k(Value b) {
  const Value factors = planes(b, 96, 8, 4, 8) | shift_left(planes(b, 104, 4, 2, 4), 4);
  const Value codes = planes(b, 32, 64, 2, 32) | shift_left(planes(b, 0, 32, 1, 32), 2);
  return part_scales(half_at(b, 108), as_float(factors) + -32.0) * (as_float(codes) + -4.0);
}

// Twelve bytes hold eight factors and eight offsets of 6 bits each.
Value with_six_bit_scales(Value b, Value codes) {
  const auto eight = [&](int64_t offset, Value low) {
    const Value first = field(b, offset, 4);
    return as_float(concat({low_bits(first, 6), low | shift_left(shift_right(first, 6), 4)}, 1));
  };
  const Value shared = field(b, 12, 4);
  return part_scales(half_at(b, 0), eight(4, low_bits(shared, 4))) * as_float(codes) -
         part_scales(half_at(b, 2), eight(8, shift_right(shared, 4)));
}

Value decode_q4_k(Value b) { return with_six_bit_scales(b, planes(b, 16, 128, 4, 32)); }

Value decode_q5_k(Value b) {
  return with_six_bit_scales(b,
                             planes(b, 48, 128, 4, 32) | shift_left(planes(b, 16, 32, 1, 32), 4));
}

Value decode_q6_k(Value b) {
  const Value codes = planes(b, 0, 128, 4, 64) | shift_left(planes(b, 128, 64, 2, 32), 4);
  return part_scales(half_at(b, 208), signed_bytes(b, 192, 16)) * (as_float(codes) + -32.0);
}

Value decode_iq4_xs(Value b) {
  const Value factors = planes(b, 4, 4, 4, 1) | shift_left(planes(b, 2, 2, 2, 1), 4);
  return part_scales(half_at(b, 0), as_float(factors) + -32.0) *
         nonlinear(planes(b, 8, 128, 4, 16));
}

// The scale is half of 2^(e - 127), of which the two least are subnormal.
Value decode_mxfp4(Value b) {
  const Value e = cast(field(b, 0, 1), DType::I32);
  const Value bits = select(less(e, scalar_like(e, int64_t{2})), shift_left(e + 1.0, 21),
                            shift_left(e + -1.0, 23));
  return bitcast(bits, DType::F32) * doubled_float4(four_bits(b, 1));
}

constexpr BlockFormat kBlockFormats[] = {
    {"iq4_nl", 32, 18, decode_iq4_nl}, {"iq4_xs", 256, 136, decode_iq4_xs},
    {"mxfp4", 32, 17, decode_mxfp4},   {"q1_0", 128, 18, decode_q1_0},
    {"q2_0", 64, 18, decode_q2_0},     {"q2_k", 256, 84, decode_q2_k},
    {"q3_k", 256, 110, decode_q3_k},   {"q4_0", 32, 18, decode_q4_0},
    {"q4_1", 32, 20, decode_q4_1},     {"q4_k", 256, 144, decode_q4_k},
    {"q5_0", 32, 22, decode_q5_0},     {"q5_1", 32, 24, decode_q5_1},
    {"q5_k", 256, 176, decode_q5_k},   {"q6_k", 256, 210, decode_q6_k},
    {"q8_0", 32, 34, decode_q8_0},     {"q8_1", 32, 36, decode_q8_1},
    {"q8_k", 256, 292, decode_q8_k},   {"tq2_0", 256, 66, decode_tq2_0},
};

}  // namespace

std::span<const BlockFormat> block_formats() { return kBlockFormats; }

Value decode_blocks(const BlockFormat& format, Value bytes, const Shape& shape) {
  if (shape.empty() || mod(shape.back(), format.values) != 0) {
    fail("the rows of {} do not fill blocks of {} values", to_string(shape), format.values);
  }
  const Dim blocks = floor_div(element_count(shape), format.values);
  if (bytes.dtype() != DType::U8) fail("packed blocks must be uint8");
  require_same_size(element_count(bytes.shape()), blocks * format.bytes,
                    "the bytes do not fit the shape");
  return decode_weights(format.name, bytes, [&](Value packed) {
    return reshape(format.decode(reshape(packed, {blocks, format.bytes})), shape);
  });
}

}  // namespace tenon::frontend
