#include "runtime/winograd_guard.h"

#include <array>
#include <cmath>

#include "tenon/sdk/library/non_finite.h"
#include "tenon/sdk/winograd.h"

namespace tenon::compute_library {
namespace {

// The library's tiles have a side of 2 or 4, and start at the image's corner.
constexpr int64_t kTileSide = 4;
constexpr int64_t kWindowSide = 3;

}  // namespace

WinogradGuard::WinogradGuard(const sdk::LibraryCall& call)
    : call_(call),
      from_(call.operand("x").shape),
      to_(call.operand("result").shape),
      padding_(call.integers("before").at(0)) {}

void WinogradGuard::redo_spoiled_tiles(const TenonLaunch& launch) {
  x_ = sdk::address_of<float>(launch, call_.position("x"));
  filters_ = sdk::address_of<float>(launch, call_.position("weights"));
  result_ = sdk::address_of<float>(launch, call_.position("result"));
  const int64_t depth = kWindowSide * kWindowSide * from_[3];
  for (auto filter = static_cast<int64_t>(biases_.size()); filter < to_[3]; ++filter) {
    const auto [least, most] =
        std::minmax_element(filters_ + (filter * depth), filters_ + ((filter + 1) * depth));
    unit_factors_.push_back(sdk::unit_factor(std::max(-*least, *most)));
    biases_.push_back(
        call_.has("bias") ? sdk::address_of<float>(launch, call_.position("bias"))[filter] : 0);
  }
  for (int64_t image = 0; image < to_[0]; ++image) {
    for (int64_t row = 0; row < to_[1]; row += kTileSide) {
      for (int64_t column = 0; column < to_[2]; column += kTileSide)
        check_tile({image, row, column});
    }
  }
}

void WinogradGuard::check_tile(const Pixel& corner) const {
  const int64_t columns = std::min(to_[2] - corner.column, kTileSide);
  const int64_t count = std::min(to_[1] - corner.row, kTileSide) * columns;
  const auto pixel = [&](int64_t i) {
    return Pixel{corner.image, corner.row + (i / columns), corner.column + (i % columns)};
  };
  float lightest = sdk::kInfinity;
  float heaviest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const float weight = weight_of(pixel(i));
    lightest = std::min(lightest, weight);
    heaviest = sdk::exact_max(heaviest, weight);
  }
  if (std::isfinite(heaviest) && lightest >= heaviest / sdk::kWidestTileRange) return;
  for (int64_t i = 0; i < count; ++i) convolve(pixel(i));
}

float* WinogradGuard::results_at(const Pixel& pixel) const {
  return result_ + (((pixel.image * to_[1] + pixel.row) * to_[2] + pixel.column) * to_[3]);
}

// The compiler may keep separate totals in a vector, but may not split a single one.
float WinogradGuard::weight_of(const Pixel& pixel) const {
  constexpr int64_t kTotals = 8;
  const float* results = results_at(pixel);
  const auto term = [&](int64_t i) { return std::abs(results[i] - biases_[i]) * unit_factors_[i]; };
  std::array<float, kTotals> totals{};
  int64_t filter = 0;
  for (; filter + kTotals <= to_[3]; filter += kTotals) {
    for (int64_t i = 0; i < kTotals; ++i) totals[i] += term(filter + i);
  }
  for (; filter < to_[3]; ++filter) totals[0] += term(filter);
  return std::accumulate(totals.begin(), totals.end(), 0.0F);
}

void WinogradGuard::convolve(const Pixel& pixel) const {
  const int64_t channels = from_[3];
  const float* taps = filters_;
  for (int64_t filter = 0; filter < to_[3]; ++filter) {
    float sum = 0;
    for (int64_t tap = 0; tap < kWindowSide * kWindowSide; ++tap, taps += channels) {
      const int64_t row = pixel.row + (tap / kWindowSide) - padding_;
      const int64_t column = pixel.column + (tap % kWindowSide) - padding_;
      if (row < 0 || row >= from_[1] || column < 0 || column >= from_[2]) continue;
      const float* x = x_ + (((pixel.image * from_[1] + row) * from_[2] + column) * channels);
      sum = std::inner_product(x, x + channels, taps, sum);
    }
    results_at(pixel)[filter] = sum + biases_[filter];
  }
}

}  // namespace tenon::compute_library
