// Lays a matrix out in panels.
#include <bit>
#include <cstring>

#include "tenon/abi/cancellation.h"
#include "tenon/sdk/frontend/packed_weights.h"

namespace tenon::frontend {
namespace {

using sdk::kPanelRows;

// A tensor of [panels, ..., kPanelRows] that is filled a row at a time.
template <typename Element>
class Panels {
 public:
  Panels(DType dtype, Ints shape) {
    for (size_t axis = 1; axis < shape.size(); ++axis) length_ *= shape[axis];
    const int64_t panels = shape[0];
    shape.push_back(kPanelRows);
    tensor_ =
        Tensor::make(dtype, shape, [&](void* memory) { data_ = static_cast<Element*>(memory); });
    std::fill_n(data_ + ((panels - 1) * length_ * kPanelRows), length_ * kPanelRows, Element());
  }

  // The row's elements lie kPanelRows apart.
  Element* row(int64_t index) const {
    return data_ + (index / kPanelRows * length_ * kPanelRows) + (index % kPanelRows);
  }
  // Takes turns among the first `kinds` of the sources.
  void interleave(int64_t index, const std::array<std::vector<Element>, 2>& sources,
                  int64_t kinds) const {
    for (int64_t kind = 0; kind < kinds; ++kind) {
      Element* to = row(index) + (kind * kPanelRows);
      for (const Element element : sources[kind])
        *std::exchange(to, to + (kinds * kPanelRows)) = element;
    }
  }
  const Tensor& tensor() const { return tensor_; }

 private:
  int64_t length_ = 1;
  Element* data_ = nullptr;
  Tensor tensor_;
};

template <typename Short>
std::optional<Tensor> exactly_as(DType dtype, const Tensor& floats) {
  const std::span<const float> all = floats.elements<float>();
  if (!std::ranges::all_of(all, [](float x) { return Short(x) == x; })) return std::nullopt;
  return Tensor::make(dtype, floats.shape(), [&](void* memory) {
    std::ranges::transform(all, static_cast<Short*>(memory), [](float x) { return Short(x); });
  });
}

Tensor narrowed(const Tensor& scales) {
  if (auto half = exactly_as<Float16>(DType::F16, scales)) return *half;
  return exactly_as<BFloat16>(DType::BF16, scales).value_or(scales);
}

void pack_plane(const sdk::BitPlane plane, int64_t bits, std::span<const uint8_t> codes,
                uint32_t* words) {
  const uint32_t mask = plane.mask();
  for (size_t block = 0; block < codes.size();
       block += sdk::kBlockValues, words += bits * kPanelRows) {
    const uint8_t* from = codes.data() + block;
    for (int64_t i = plane.first; i < plane.first + plane.bits; ++i) {
      uint32_t word = 0;
      for (int64_t shift = 0; shift < 8; shift += plane.bits, from += sizeof word) {
        uint32_t quad = 0;
        std::memcpy(&quad, from, sizeof quad);
        word |= ((quad >> plane.first) & mask) << shift;
      }
      words[i * kPanelRows] = word;
    }
  }
}

template <typename Bits>
Tensor interleaved_floats(DType dtype, const sdk::Packing& packing,
                          const std::function<const uint8_t*(int64_t)>& read_row) {
  const Panels<Bits> floats(dtype, {packing.panels(), packing.depth});
  for (int64_t index = 0; index < packing.rows; ++index) {
    check_cancellation();
    const uint8_t* from = read_row(index);
    Bits* to = floats.row(index);
    for (int64_t k = 0; k < packing.depth; ++k)
      std::memcpy(to + (k * kPanelRows), from + (k * sizeof(Bits)), sizeof(Bits));
  }
  return floats.tensor();
}

}  // namespace

PackedMatrix pack_codes(const sdk::Packing& packing,
                        const std::function<void(int64_t, UnpackedRow&)>& fill) {
  const int64_t scale_count = packing.depth / packing.scale_span;
  const int64_t factor_count = packing.factor_span > 0 ? packing.depth / packing.factor_span : 0;
  const std::vector<sdk::BitPlane> planes = packing.planes();
  const Panels<uint32_t> codes(DType::U32, {packing.panels(), packing.blocks(), packing.bits});
  const Panels<float> scales(DType::F32, {packing.panels(), scale_count, packing.kinds()});
  const Panels<uint8_t> factors(DType::I8, {packing.panels(), factor_count, packing.kinds()});
  UnpackedRow row;
  for (int64_t index = 0; index < packing.rows; ++index) {
    check_cancellation();
    row.codes.assign(packing.depth, 0);
    for (std::vector<float>& each : row.scales) each.assign(scale_count, 0);
    for (std::vector<uint8_t>& each : row.factors) each.assign(factor_count, 0);
    fill(index, row);
    for (const sdk::BitPlane& plane : planes)
      pack_plane(plane, packing.bits, row.codes, codes.row(index));
    scales.interleave(index, row.scales, packing.kinds());
    factors.interleave(index, row.factors, packing.kinds());
  }
  PackedMatrix matrix{packing, {codes.tensor(), narrowed(scales.tensor())}};
  if (factor_count > 0) matrix.tensors.push_back(factors.tensor());
  return matrix;
}

PackedMatrix pack_floats(DType dtype, int64_t rows, int64_t depth,
                         const std::function<const uint8_t*(int64_t)>& read_row) {
  const sdk::Packing packing{.rows = rows, .depth = depth};
  const auto interleave =
      size_of(dtype) == 2 ? interleaved_floats<uint16_t> : interleaved_floats<uint32_t>;
  return {packing, {interleave(dtype, packing, read_row)}};
}

}  // namespace tenon::frontend
