// Matmuls and convolutions whose operands are packed into 32-bit words along the depth. A target's
// product template runs over the words, with one of these intrinsics as its step.
#pragma once

#include "tenon/sdk/kernel_writer.h"

namespace tenon::sdk {

// Each takes (a, b, sum) of I32, and adds the products of what is packed in a and b.
//
// Two signed 16-bit integers in each: x86's vpmaddwd.
inline constexpr const char* kDotPairs = "dot_pairs";
// Four bytes in each, unsigned in a and signed in b. The sum of the first two products, and that of
// the last two, may saturate to 16 bits, as in x86's vpmaddubsw.
inline constexpr const char* kDotBytes = "dot_bytes";
// Four signed bytes in each: Arm's sdot, and NVIDIA's dp4a.
inline constexpr const char* kDotSignedBytes = "dot_signed_bytes";
// 32 bits in each: the population count of their And.
inline constexpr const char* kDotBits = "dot_bits";

// These take and give F32, of which a and b are only the bits.
//
// Two BF16s in each. The sum is a number: x86's vdpbf16ps, and Arm's bfdot.
inline constexpr const char* kDotBFloats = "dot_bfloats";
// Two F16s in each, and in the sum too, which has one for each of the two products.
inline constexpr const char* kMultiplyHalves = "multiply_halves";
// (sum): the number that the two F16s of such a sum add up to.
inline constexpr const char* kAddHalves = "add_halves";

enum class Words : uint8_t { None, Pairs, Bytes, SignedBytes, Bits, BFloats, Halves };

// Which of those a target has.
struct WordUnit {
  // None, Bytes or SignedBytes.
  Words bytes = Words::None;
  bool bytes_saturate = false;
  bool has_pairs = false;
  bool has_bits = false;
};

// Rewrites products of dequantised bytes as I32 products that are scaled afterwards, and products
// of 1-bit and 2-bit values as sums of products of bits.
Graph lower_integer_products(const Graph& graph, const WordUnit& unit);

// Rounds both operands of an F32 product by constants to 16 bits. `words` is BFloats or Halves, and
// a convolution has no padding of its own. Any other value is returned as it is.
Value with_short_operands(Value product, Words words);

// Of a MatMul or a Conv.
Words words_of(const Graph& graph, const Node& product);
// How many elements of its operands, as the graph has them, share a word.
int64_t elements_per_word(Words words);
// The type of the sums, and of the words in a kernel.
DType word_dtype(Words words);
// The left operand of a product of `words`, from its 8-bit or 16-bit elements, or its U32 words.
Value as_words(Value x, Words words);
// Rounds `axis` up to whole words, in each of its `groups`.
Value pad_to_words(Value x, int64_t axis, int64_t groups, Words words);

// One step of a product: a * b + sum.
loop::Value multiply_add(loop::Builder& builder, Words words, loop::Value a, loop::Value b,
                         loop::Value sum);

// A product's operands in the units along the depth that its template takes: elements, or words.
class Factors {
 public:
  explicit Factors(KernelWriter& writer)
      : writer_(writer), words_(words_of(writer.graph(), writer.subject())) {}

  Words words() const { return words_; }
  // Whether the left operand must be StoredNarrow, and read with `stored_left`.
  bool is_packed() const { return elements_per_word(words_) > 1; }

  // `shape` ends with the depth.
  Shape in_units(Shape shape) const;
  // From memory, so the last index may run on into the next row.
  loop::Value stored_left(const Index& index, loop::Predicate predicate = {}) const;
  // Bytes and floats are packed only as constants, which `weights` gives.
  loop::Value right(Index index, loop::Predicate predicate) const;
  // The right operand, if it is a constant. One that is widened is given as it is stored.
  std::optional<Tensor> weights() const;

 private:
  KernelWriter& writer_;
  Words words_;
};

}  // namespace tenon::sdk
