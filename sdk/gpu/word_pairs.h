// 64-bit integer arithmetic in 32-bit words.
#pragma once

#include "tenon/ir/kernel_builder.h"

namespace tenon::sdk::gpu {

// Both are U32.
struct WordPair {
  loop::Value low;
  loop::Value high;
};

// The operations that legalize.h allows on I64 and U64, with exact results.
class PairArithmetic {
 public:
  PairArithmetic(loop::Builder& builder, bool is_signed) : b_(builder), is_signed_(is_signed) {}

  WordPair literal(int64_t value);
  // From an I32, a U32, or an F32 that fits.
  WordPair widen(loop::Value x);
  // To one of those. An F32 is rounded to the nearest.
  loop::Value narrow(WordPair x, DType to);
  // The same for one U32.
  loop::Value to_float(loop::Value x);

  // Equal, Less or LessEqual.
  loop::Value compare(Op kind, WordPair x, WordPair y);
  WordPair select(loop::Value condition, WordPair x, WordPair y);
  // Any other operation. Not ignores `y`.
  WordPair compute(Op kind, WordPair x, WordPair y);

 private:
  WordPair add(WordPair x, WordPair y);
  WordPair subtract(WordPair x, WordPair y);
  WordPair multiply(WordPair x, WordPair y);
  WordPair divide(Op kind, WordPair x, WordPair y);
  WordPair shift_left(WordPair x, loop::Value count);
  WordPair shift_right(WordPair x, loop::Value count, bool keeps_sign);
  loop::Value less(WordPair x, WordPair y, bool is_signed);
  // Both are for numbers that are not negative.
  loop::Value to_float(WordPair x);
  WordPair truncate(loop::Value x);

  loop::Value word(int64_t value) { return b_.literal(DType::U32, value); }
  loop::Value real(double value) { return b_.literal(DType::F32, value); }
  loop::Value as(loop::Value x, DType to) { return b_.convert(Op::Cast, x, to); }
  loop::Value op(Op kind, loop::Value x, loop::Value y) { return b_.compute(kind, {x, y}); }
  loop::Value pick(loop::Value condition, loop::Value x, loop::Value y) {
    return b_.compute(Op::Select, {condition, x, y});
  }
  loop::Value bit(loop::Value condition) { return pick(condition, word(1), word(0)); }
  // All ones or all zeros, as the top bit is.
  loop::Value sign_of(loop::Value x) {
    return op(Op::Sub, word(0), op(Op::ShiftRight, x, word(31)));
  }

  loop::Builder& b_;
  bool is_signed_;
};

}  // namespace tenon::sdk::gpu
