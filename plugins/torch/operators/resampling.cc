// Resizing images, and reading them between their pixels.
#include "tenon/sdk/frontend/resampling.h"

#include <array>

#include "operators/operators.h"
#include "tenon/sdk/frontend/gradient.h"
#include "tenon/sdk/frontend/sampling.h"

namespace tenon::torch {
namespace {

// Those that the caller gave, which can differ from the ratios of the sizes.
std::vector<std::optional<double>> given_scales(Call& call, int64_t count) {
  constexpr std::array kNames{"scales_d", "scales_h", "scales_w"};
  const std::vector<double> listed = call.reals("scale_factors");
  std::vector<std::optional<double>> scales(listed.begin(), listed.end());
  scales.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    if (const double scale = call.real(count == 1 ? "scales" : kNames[3 - count + i], 0); scale > 0)
      scales[i] = scale;
  }
  return scales;
}

// PyTorch multiplies by the inverse of the scale, in float32.
Value nearest_along(Value x, const AxisChange& change, bool is_centred) {
  const auto& [axis, from, to, scale, crop, given_scale] = change;
  if (const Dim factor = exact_quotient(to, from).value_or(0);
      factor.is_constant() && factor * from == to &&
      scale.value_or(factor.constant()) == factor.constant())
    return repeat_elements(x, axis, factor);
  const Value index = positions(x.graph(), DType::F32, to);
  const Value step =
      scale ? scalar_like(index, 1 / *scale) : dim_like(index, from) / dim_like(index, to);
  return gather(x, clamped_indices(floor((is_centred ? index + 0.5 : index) * step), from), axis);
}

Value resized(Value x, Call& call, const Shape& result) {
  const int64_t count = spatial_rank(call);
  require_count("the image's shape", x.rank(), count + 2);
  require_count("the result's shape", result.size(), count + 2);
  call.ignore({"output_size"});
  const bool aligns = call.flag("align_corners");
  const bool antialiases = call.mentions("_aa");
  const std::vector<std::optional<double>> scales = given_scales(call, count);
  std::vector<AxisChange> changes;
  for (int64_t i = 0; i < count; ++i) {
    const bool stays =
        x.shape().at(i + 2) == result[i + 2] && !call.mentions("cubic") && !antialiases;
    changes.push_back(
        {i + 2, x.shape().at(i + 2), result[i + 2], aligns || stays ? std::nullopt : scales[i]});
  }
  if (call.mentions("nearest")) {
    for (const AxisChange& change : changes) x = nearest_along(x, change, call.mentions("exact"));
    return x;
  }
  if (element_count(result) == 0) return broadcast(zero_like(x), result);
  if (antialiases && aligns) fail("antialiasing is not supported with align_corners");
  return resize(x,
                {.mode = call.mentions("cubic") ? "cubic" : "linear",
                 .coordinates = aligns ? "align_corners" : "half_pixel",
                 .cubic_coefficient = antialiases ? -0.5 : -0.75,
                 .excludes_outside = antialiases,
                 .antialiases = antialiases},
                changes);
}

// Resizing is linear, so its gradient is the same at any image.
Value resizing_gradient(Value gradient, Call& call) {
  const auto forward = [&](const std::vector<Value>& x) {
    return resized(x[0], call, gradient.shape());
  };
  return pull_back({broadcast(zero_like(gradient), call.sizes("input_size"))}, forward,
                   gradient)[0];
}

Value sampled(Value x, Value grid, Call& call) {
  constexpr std::array kModes{"linear", "nearest", "cubic"};
  constexpr std::array kPaddings{"zeros", "border", "reflection"};
  const auto choice = [&](Key key) { return resolve_axis(call.integer(key), kModes.size()); };
  return sample_grid(x, grid,
                     {kModes[choice("interpolation_mode")], kPaddings[choice("padding_mode")],
                      call.flag("align_corners")});
}

Results sampling_gradients(Call& call) {
  const Value gradient = widen(call.tensor(0));
  call.ignore({"output_mask"});
  const auto forward = [&](const std::vector<Value>& operands) {
    return sampled(operands[0], operands[1], call);
  };
  return pull_back({call.operand(1, gradient.dtype()), call.operand(2, gradient.dtype())}, forward,
                   gradient);
}

}  // namespace

Operators resampling_operators() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
       "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       [](Value x, Call& call) { return resized(x, call, call.result_shape()); }},
      {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
       "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
       "_upsample_nearest_exact3d_backward upsample_linear1d_backward upsample_bilinear2d_backward "
       "upsample_trilinear3d_backward upsample_bicubic2d_backward _upsample_bilinear2d_aa_backward "
       "_upsample_bicubic2d_aa_backward",
       resizing_gradient},
      {"grid_sampler grid_sampler_2d grid_sampler_3d",
       [](Value x, Call& call) { return sampled(x, call.operand(1, x.dtype()), call); }},
      {"grid_sampler_2d_backward grid_sampler_3d_backward", sampling_gradients},
      {"affine_grid_generator",
       [](Value theta, Call& call) { return affine_grid(theta, call.sizes(1), call.flag(2)); }},
  };
}

}  // namespace tenon::torch
