// Redoes directly the tiles that the library's Winograd convolution spoils. See sdk/winograd.h.
#pragma once

#include "tenon/sdk/library/calls.h"

namespace tenon::compute_library {

class WinogradGuard {
 public:
  explicit WinogradGuard(const sdk::LibraryCall& call);

  // The launch's result must hold the convolution with its bias, and no clamp.
  void redo_spoiled_tiles(const TenonLaunch& launch);

 private:
  struct Pixel {
    int64_t image = 0;
    int64_t row = 0;
    int64_t column = 0;
  };

  void check_tile(const Pixel& corner) const;
  float* results_at(const Pixel& pixel) const;
  float weight_of(const Pixel& pixel) const;
  void convolve(const Pixel& pixel) const;

  const sdk::LibraryCall& call_;
  const std::vector<int64_t>& from_;
  const std::vector<int64_t>& to_;
  int64_t padding_;
  // For each filter, from the first launch on.
  std::vector<float> unit_factors_;
  std::vector<float> biases_;
  // Of the present launch.
  const float* x_ = nullptr;
  const float* filters_ = nullptr;
  float* result_ = nullptr;
};

}  // namespace tenon::compute_library
