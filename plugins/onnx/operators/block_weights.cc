#include "operators/block_weights.h"

#include "tenon/sdk/program_builder.h"

namespace tenon::onnx {
namespace {

bool is_constant_of(Value value, const Dim& count) {
  return sdk::is_constant_view(value.graph(), value.id()) && element_count(value.shape()) == count;
}

Tensor contents_of(Value value) { return sdk::value_of_constant_view(value.graph(), value.id()); }

template <int kBits>
void unpack_bytes(const uint8_t* from, std::span<uint8_t> to) {
  constexpr size_t kEach = 8 / kBits;
  for (size_t i = 0; i < to.size(); ++i)
    to[i] = (from[i / kEach] >> (i % kEach * kBits)) & ((1 << kBits) - 1);
}

}  // namespace

std::optional<frontend::PackedWeights> pack(const BlockWeights& weights) {
  const auto& [codes, scales, zero_points, rows, depth, block, bits] = weights;
  if (rows == 0 || depth == 0 || depth % block != 0 || depth % sdk::kBlockValues != 0 ||
      (block != 16 && block % sdk::kBlockValues != 0)) {
    return std::nullopt;
  }
  const int64_t blocks = depth / block;
  const int64_t code_bytes = depth * bits / 8;
  const int64_t zero_bytes = ((blocks * bits) + 7) / 8;
  const auto holds_bytes = [&](Value value, int64_t each) {
    return value.dtype() == DType::U8 && is_constant_of(value, Dim(weights.rows) * each);
  };
  if (!holds_bytes(codes, code_bytes) || (zero_points && !holds_bytes(*zero_points, zero_bytes)) ||
      scales.dtype() == DType::F64 || !is_constant_of(scales, Dim(rows) * blocks)) {
    return std::nullopt;
  }

  sdk::Packing packing{.rows = rows,
                       .depth = depth,
                       .bits = bits,
                       .zero = int64_t{1} << (bits - 1),
                       .scale_span = block};
  if (zero_points) packing.factor_span = block, packing.offset = sdk::Packing::Offset::ZeroPoint;
  const Tensor all_codes = contents_of(codes);
  const Tensor all_scales = contents_of(scales);
  const Tensor all_zeros = zero_points ? contents_of(*zero_points) : Tensor();
  const auto unpack = std::array{unpack_bytes<2>, unpack_bytes<4>, unpack_bytes<8>}.at(bits / 4);
  const auto fill = [&](int64_t index, frontend::UnpackedRow& row) {
    unpack(all_codes.elements<uint8_t>().data() + (index * code_bytes), row.codes);
    for (int64_t i = 0; i < blocks; ++i)
      row.scales[0][i] = static_cast<float>(std::get<double>(all_scales.at((index * blocks) + i)));
    if (packing.factor_span == 0) return;
    unpack(all_zeros.elements<uint8_t>().data() + (index * zero_bytes), row.factors[0]);
    for (uint8_t& zero : row.factors[0]) zero -= packing.zero;
  };
  return frontend::PackedWeights(codes.graph(), frontend::pack_codes(packing, fill));
}

}  // namespace tenon::onnx
