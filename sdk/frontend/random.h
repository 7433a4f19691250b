// Random tensors, from the counter-based generator Threefry-2x32 with 20 rounds (Salmon and others,
// "Parallel random numbers: as easy as 1, 2, 3", 2011). An element's bits depend only on the
// stream, the run, the loops around it and its position, so they are the same on every target.
#pragma once

#include <array>
#include <optional>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

struct RandomStream {
  // The node's own, which replaces the model's.
  std::optional<uint32_t> seed;
  // Tells apart the nodes that take the model's seed.
  int64_t node = 0;
  // Tells apart the copies of a node in an unrolled loop.
  int64_t copy = 0;
  // An I64 scalar that the caller gives in each run. It replaces the model's seed and the run's
  // number.
  std::optional<Value> key;
};

// Two U32 tensors.
using RandomWords = std::array<Value, 2>;
RandomWords threefry(const RandomWords& key, const RandomWords& counter);

RandomWords random_words(Graph& graph, const RandomStream& stream, const Shape& shape);
// Bools, each of which is true with this chance.
Value random_flags(Graph& graph, const RandomStream& stream, const Shape& shape, double chance);

// Floats from 0 up to 1, and floats of mean 0 and variance 1. Those for a 16-bit type are F32, so
// that they can be scaled before they are rounded.
Value random_uniform(Graph& graph, const RandomStream& stream, const TensorType& type);
Value random_normal(Graph& graph, const RandomStream& stream, const TensorType& type);

}  // namespace tenon::frontend
