// Codes of a few bits, packed into words.
#include <bit>

#include "operators/operators.h"
#include "tenon/sdk/frontend/block_formats.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

// A group of codes is the digits of one number, which takes `width` bits of the row.
struct Grouping {
  explicit Grouping(Call& call) {
    constexpr int64_t kLargestRadix = 256;
    const int64_t bits = call.has("bits") ? call.count("bits") : 0;
    if (bits > 8) fail("'bits' must be at most 8, not {}", bits);
    radix = bits > 0 ? int64_t{1} << bits : call.count("radix");
    if (radix < 2 || radix > kLargestRadix) fail("'radix' must be from 2 to 256, not {}", radix);
    int64_t power = 1;
    for (int64_t digits = bits > 0 ? 1 : call.count("group_size"); digits > 0; --digits) {
      powers.push_back(power);
      if (__builtin_mul_overflow(power, radix, &power)) fail("a group does not fit in 63 bits");
    }
    width = std::bit_width(static_cast<uint64_t>(power - 1));
  }

  Dim groups(const Dim& codes) const { return ceil_div(codes, std::ssize(powers)); }
  DType dtype() const { return width < 32 ? DType::U32 : DType::U64; }

  int64_t radix = 0;
  // Of the radix, for each digit.
  Ints powers;
  int64_t width = 0;
};

// The last axis, padded with zeros or cut, as `count` runs of `length`.
Value in_runs(Value x, const Dim& count, int64_t length) {
  const int64_t last = x.rank() - 1;
  return reshape(resized_axis(x, last, count * length),
                 dims_between(x, 0, last) + Shape{count, length});
}

Value sum_of_runs(Value runs) {
  return squeeze(reduce(Op::ReduceSum, runs, {runs.rank() - 1}), {runs.rank() - 1});
}

// The bits of a row's numbers of `from` bits, as `count` numbers of `to` bits.
Value regrouped(Value numbers, int64_t from, const Dim& count, int64_t to) {
  const auto shifts = [&](int64_t bits) {
    return positions(numbers.graph(), numbers.dtype(), bits);
  };
  const Value bits =
      low_bits(operation(Op::ShiftRight, {unsqueeze(numbers, {numbers.rank()}), shifts(from)}), 1);
  const Value runs = in_runs(flatten_from(bits, numbers.rank() - 1), count, to);
  return sum_of_runs(operation(Op::ShiftLeft, {runs, shifts(to)}));
}

Results import_pack(Call& call) {
  const Grouping grouping(call);
  const int64_t axis = resolve_axis(call.integer("axis", -1), call.input(0).rank());
  const int64_t last = call.input(0).rank() - 1;
  const Value codes = cast(move_axis(call.input(0), axis, last), grouping.dtype());
  const DType word = dtype_from_code(call.integer("output_type", 2));
  if (word != DType::U8 && word != DType::U32) fail("'output_type' must be uint8 or uint32");
  const Dim groups = grouping.groups(codes.shape().back());
  const Value numbers =
      sum_of_runs(in_runs(codes, groups, std::ssize(grouping.powers)) *
                  call.graph().add_constant(vector_of(codes.dtype(), grouping.powers)));
  const int64_t bits = 8 * size_of(word);
  const Value words =
      regrouped(numbers, grouping.width, ceil_div(groups * grouping.width, bits), bits);
  return move_axis(cast(words, word), last, axis);
}

Results import_unpack(Call& call) {
  const Grouping grouping(call);
  const int64_t axis = resolve_axis(call.integer("axis", -1), call.input(0).rank());
  const int64_t last = call.input(0).rank() - 1;
  const Value words = move_axis(call.input(0), axis, last);
  if (words.dtype() != DType::U8 && words.dtype() != DType::U32) fail("it takes uint8 or uint32");
  const Dim count = call.input_dim(1);
  const Dim groups = grouping.groups(count);
  const int64_t bits = 8 * size_of(words.dtype());
  call.sizes().require(1 + words.shape().back() * bits - groups * grouping.width,
                       "the words do not hold {} codes", {count});
  const Value numbers = regrouped(cast(words, grouping.dtype()), bits, groups, grouping.width);
  const Value quotients = unsqueeze(numbers, {last + 1}) /
                          call.graph().add_constant(vector_of(numbers.dtype(), grouping.powers));
  const Value digits = operation(Op::Rem, {quotients, scalar_like(quotients, grouping.radix)});
  return move_axis(cast(slice_axis(flatten_from(digits, last), last, 0, count), DType::U8), last,
                   axis);
}

Results import_dequantize_packed(Call& call) {
  const std::string name = call.text("format");
  const Shape shape = to_dims(call.ints("shape"));
  const DType dtype = dtype_from_code(call.integer("output_dtype", 1));
  std::vector<std::string> names;
  for (const BlockFormat& format : block_formats()) {
    if (names.emplace_back(fmt::format("gguf:{}", format.name)) == name)
      return cast(decode_blocks(format, call.input(0), shape), dtype);
  }
  fail("format='{}' is not supported, only {}", name, list_names(names));
}

constexpr Operator kPackingOperators[] = {{"DequantizePacked", import_dequantize_packed},
                                          {"Pack", import_pack},
                                          {"Unpack", import_unpack}};

}  // namespace

std::span<const Operator> packing_operators() { return kPackingOperators; }

}  // namespace tenon::onnx
