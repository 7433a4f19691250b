#include "tenon/sdk/packing.h"

#include <bit>

namespace tenon::sdk {

Packing Packing::of(const Composite& composite) {
  const std::span<const int64_t> table = composite.tensor("table").elements<int64_t>();
  return {composite.integer("rows"),        composite.integer("depth"),
          composite.integer("bits"),        composite.integer("zero"),
          {table.begin(), table.end()},     composite.integer("scale_span"),
          composite.integer("factor_span"), static_cast<Offset>(composite.integer("offset"))};
}

decltype(Composite::attributes) Packing::attributes() const {
  const auto number = [](int64_t value) { return Tensor::scalar(DType::I64, value); };
  return {{"rows", number(rows)},
          {"depth", number(depth)},
          {"bits", number(bits)},
          {"zero", number(zero)},
          {"table", Tensor::of(DType::I64, {std::ssize(table)}, {table.begin(), table.end()})},
          {"scale_span", number(scale_span)},
          {"factor_span", number(factor_span)},
          {"offset", number(static_cast<int64_t>(offset))}};
}

std::vector<BitPlane> Packing::planes() const {
  std::vector<BitPlane> all;
  for (int64_t first = 0; first < bits; first += all.back().bits)
    all.push_back({static_cast<int64_t>(std::bit_floor<uint64_t>(bits - first)), first});
  return all;
}

}  // namespace tenon::sdk
