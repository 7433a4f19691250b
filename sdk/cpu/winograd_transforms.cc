// The Toom-Cook construction: evaluate at some points and at infinity, multiply, and interpolate.
#include "tenon/sdk/cpu/winograd_transforms.h"

#include <cmath>

namespace tenon::cpu {
namespace {

using Vector = std::vector<double>;

// The product of (x - root), lowest power first, padded to `size` coefficients.
Vector polynomial_with_roots(const Vector& roots, size_t size) {
  Vector coefficients(size);
  coefficients[0] = 1;
  for (const double root : roots) {
    for (size_t i = size - 1; i > 0; --i)
      coefficients[i] = coefficients[i - 1] - (root * coefficients[i]);
    coefficients[0] *= -root;
  }
  return coefficients;
}

}  // namespace

WinogradTransforms winograd_transforms(int64_t outputs) {
  // Points nearer to 1 than the usual ±1 and ±2 lose fewer bits, and these are exact in binary.
  const Vector points = outputs == 2 ? Vector{0, 1, -1} : Vector{0, 0.625, -0.625, 1.5, -1.5};
  const size_t size = points.size() + 1;
  WinogradTransforms transforms{.output = Matrix(outputs, Vector(size))};
  for (size_t j = 0; j < points.size(); ++j) {
    const double point = points[j];
    Vector others = points;
    std::erase(others, point);
    double scale = 1;
    for (const double other : others) scale /= point - other;
    transforms.input.push_back(polynomial_with_roots(others, size));
    transforms.filter.push_back({scale, scale * point, scale * point * point});
    for (int64_t i = 0; i < outputs; ++i) transforms.output[i][j] = std::pow(point, i);
  }
  transforms.input.push_back(polynomial_with_roots(points, size));
  transforms.filter.push_back({0, 0, 1});
  transforms.output.back().back() = 1;
  return transforms;
}

Tensor transform_filters(const Tensor& weights, const Matrix& filter) {
  const int64_t size = std::ssize(filter);
  const int64_t plane = weights.shape()[2] * weights.shape()[3];
  const std::span<const float> taps = weights.elements<float>();
  return Tensor::make(DType::F32, {size, size, weights.shape()[2], weights.shape()[3]},
                      [&](void* memory) {
                        auto* result = static_cast<float*>(memory);
                        for (const Vector& down : filter) {
                          for (const Vector& across : filter) {
                            for (int64_t i = 0; i < plane; ++i) {
                              double sum = 0;
                              for (int64_t y = 0; y < 3; ++y) {
                                const float* row = &taps[(3 * y * plane) + i];
                                sum += down[y] * ((across[0] * row[0]) + (across[1] * row[plane]) +
                                                  (across[2] * row[2 * plane]));
                              }
                              *result++ = static_cast<float>(sum);
                            }
                          }
                        }
                      });
}

}  // namespace tenon::cpu
