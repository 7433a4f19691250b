#include "tenon/sdk/frontend/random.h"

#include <cmath>
#include <numbers>

#include "tenon/ir/input_dims.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kWordBits = 32;

RandomWords halves(Value number) {
  return {cast(number, DType::U32), cast(shift_right(number, kWordBits), DType::U32)};
}

// The word's highest `bits`, as a fraction.
Value fraction(Value word, int64_t bits, DType dtype) {
  return cast(shift_right(word, kWordBits - bits), dtype) * std::exp2(-bits);
}

DType random_dtype(const TensorType& type) {
  if (!is_float(type.dtype)) fail("random numbers are floats, not {}", info(type.dtype).numpy_name);
  return arithmetic_dtype(type.dtype);
}

}  // namespace

RandomWords threefry(const RandomWords& key, const RandomWords& counter) {
  constexpr int64_t kParity = 0x1BD11BDA;
  constexpr std::array<int64_t, 8> kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr size_t kRounds = 20;
  constexpr size_t kRoundsPerKey = 4;
  const std::array keys{key[0], key[1], key[0] ^ key[1] ^ scalar_like(key[0], kParity)};
  Value a = counter[0] + keys[0];
  Value b = counter[1] + keys[1];
  for (size_t round = 0; round < kRounds; ++round) {
    const int64_t rotation = kRotations[round % kRotations.size()];
    a = a + b;
    b = (shift_left(b, rotation) | shift_right(b, kWordBits - rotation)) ^ a;
    if ((round + 1) % kRoundsPerKey != 0) continue;
    const size_t turn = (round + 1) / kRoundsPerKey;
    a = a + keys[turn % keys.size()];
    b = b + (keys[(turn + 1) % keys.size()] + static_cast<double>(turn));
  }
  return {a, b};
}

RandomWords random_words(Graph& graph, const RandomStream& stream, const Shape& shape) {
  const auto word = [&](const Dim& dim) {
    return dim.is_constant() ? graph.add_constant(Tensor::scalar(DType::U32, dim.constant()))
                             : cast(dim_value(graph, dim), DType::U32);
  };
  RandomWords key = stream.seed ? RandomWords{word(*stream.seed), word(0)}
                                : RandomWords{word(seed_symbol()), word(stream.node + 1)};
  key = stream.key ? threefry(halves(*stream.key), {word(stream.node), word(stream.copy)})
                   : threefry(key, {word(run_symbol()), word(stream.copy)});
  for (const NodeId scope : graph.open_scopes()) {
    if (graph[scope].op == Op::Loop)
      key = threefry(key, {word(graph[scope].dims("index")[0]), word(0)});
  }
  return threefry(key, halves(numbered(graph, shape)));
}

Value random_flags(Graph& graph, const RandomStream& stream, const Shape& shape, double chance) {
  const Value word = random_words(graph, stream, shape)[0];
  if (chance >= 1) return broadcast(cast(one_like(word), DType::Bool), shape);
  return less(word, scalar_like(word, std::ldexp(chance, kWordBits)));
}

// Each type gets as many bits as it holds, so that no number rounds to 1.
Value random_uniform(Graph& graph, const RandomStream& stream, const TensorType& type) {
  const DType dtype = random_dtype(type);
  const auto [high, low] = random_words(graph, stream, type.shape);
  switch (type.dtype) {
    case DType::BF16: return fraction(high, 8, dtype);
    case DType::F16: return fraction(high, 11, dtype);
    case DType::F32: return fraction(high, 24, dtype);
    default: return fraction(high, kWordBits, dtype) + fraction(low, 21, dtype) * 0x1p-32;
  }
}

// By the transform of Box and Muller.
Value random_normal(Graph& graph, const RandomStream& stream, const TensorType& type) {
  const DType dtype = random_dtype(type);
  const auto [first, second] = random_words(graph, stream, type.shape);
  const Value radius = sqrt(abs(log(fraction(first, kWordBits, dtype) + 0x1p-33) * 2.0));
  const Value angle = (fraction(second, kWordBits, dtype) + -0.5) * (2 * std::numbers::pi);
  return radius * operation(Op::Cos, {angle});
}

}  // namespace tenon::frontend
