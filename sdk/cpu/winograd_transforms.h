// Winograd's minimal filtering F(m, 3) along one axis: m outputs from m + 2 inputs with m + 2
// multiplications, as y = output * ((filter * g) . (input * d)).
#pragma once

#include <cstdint>
#include <vector>

#include "tenon/ir/tensor.h"

namespace tenon::cpu {

using Matrix = std::vector<std::vector<double>>;

struct WinogradTransforms {
  Matrix input;   // (m + 2) by (m + 2).
  Matrix filter;  // (m + 2) by 3.
  Matrix output;  // m by (m + 2).
};

// `outputs` is 2 or 4.
WinogradTransforms winograd_transforms(int64_t outputs);

// From f32 weights [3, 3, C, F] to [m + 2, m + 2, C, F].
Tensor transform_filters(const Tensor& weights, const Matrix& filter);

}  // namespace tenon::cpu
