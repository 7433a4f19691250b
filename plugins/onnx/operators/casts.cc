// Changes of the element type.
#include "operators/operators.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Rounding read_rounding(Call& call) {
  const std::string mode = call.choice("round_mode", {"up", "down", "nearest"});
  Rounding rounding{.saturates = call.flag("saturate", true)};
  if (mode == "down") rounding.direction = Rounding::Direction::Down;
  if (mode == "nearest") rounding.direction = Rounding::Direction::Nearest;
  return rounding;
}

Results cast_to(Call& call, const std::string& dtype) {
  const Value x = call.input(0);
  const Rounding rounding = read_rounding(call);
  if ((dtype == kString) != (call.contents(0).dtype == kString))
    fail("a cast between strings and numbers is not supported; convert them outside the model");
  if (const std::optional<DType> plain = find_dtype(dtype)) return cast(x, *plain);
  call.set_output_contents(0, {dtype});
  if (const NumberFormat* format = find_number_format(dtype)) return round_to(*format, x, rounding);
  if (dtype != kString)
    fail("the element type {} is not supported; export the model in float32", dtype);
  return x;
}

Results import_cast(Call& call) { return cast_to(call, dtype_name(call.integer("to"))); }

Results import_cast_like(Call& call) {
  const std::string plain(info(call.input(1).dtype()).numpy_name);
  return cast_to(call, call.contents(1).dtype.empty() ? plain : call.contents(1).dtype);
}

Results import_bit_cast(Call& call) {
  const int64_t code = call.integer("to");
  const NumberFormat* from = find_number_format(call.contents(0).dtype);
  const NumberFormat* to = find_number_format(dtype_name(code));
  if (call.contents(0).dtype == kString) fail("strings have no bits to cast");
  Value x = call.input(0);
  const auto bits = [](const NumberFormat* format) { return format != nullptr ? format->bits : 8; };
  if (bits(from) != bits(to)) fail("the two types differ in their number of bits");
  if (from != nullptr) x = encode_numbers(*from, x);
  if (x.dtype() == DType::Bool) x = cast(x, DType::U8);
  if (to != nullptr) {
    call.set_output_contents(0, {std::string(to->name)});
    return decode_numbers(*to, bitcast(x, DType::U8));
  }
  const DType dtype = dtype_from_code(code);
  return cast(bitcast(x, dtype == DType::Bool ? DType::U8 : dtype), dtype);
}

constexpr Operator kCastOperators[] = {
    {"BitCast", import_bit_cast}, {"Cast", import_cast}, {"CastLike", import_cast_like}};

}  // namespace

std::span<const Operator> cast_operators() { return kCastOperators; }

}  // namespace tenon::onnx
