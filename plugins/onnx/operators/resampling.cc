// Resize and Upsample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "operators/operators.h"
#include "tenon/sdk/frontend/resampling.h"

namespace tenon::onnx {
namespace {

// The run rounds the product as a float. `known` is the scale, or 0 if only the run knows that.
Dim scaled_size(Call& call, const Dim& size, Value scale, double known) {
  const auto scaled = [&](int64_t from) {
    const float factor = known == 0 ? 1 : static_cast<float>(known);
    return std::max<int64_t>(
        std::get<int64_t>(convert(static_cast<float>(from) * factor, DType::I64)), 1);
  };
  const bool is_open = size.is_open() || known == 0;
  return call.known().run_time_dims().read(call.name(), dim_like(scale, size) * scale,
                                           {0, is_open ? kMaxOpenSize : scaled(size.most())},
                                           is_open ? scaled(size.typical()) : 0);
}

Dim scaled_size(Call& call, const Dim& size, double scale) {
  if (!(scale > 0) || !std::isfinite(scale)) fail("a scale must be positive, not {}", scale);
  // Such a scale is exact in any arithmetic, so a Dim can follow it.
  constexpr int64_t kDenominator = 256;
  const auto whole = [](double value) { return std::get<int64_t>(convert(value, DType::I64)); };
  if (const double parts = scale * kDenominator; parts == std::floor(parts)) {
    const int64_t common = std::gcd(whole(parts), kDenominator);
    return floor_div(size * (whole(parts) / common), kDenominator / common);
  }
  if (size.is_constant())
    return whole(static_cast<float>(size.constant()) * static_cast<float>(scale));
  return scaled_size(call, size, call.graph().add_constant(Tensor::scalar(DType::F32, scale)),
                     scale);
}

std::vector<AxisChange> by_scales(Call& call, Value x, const Ints& axes,
                                  const std::vector<double>& scales) {
  require_count("the scales", scales.size(), axes.size());
  std::vector<AxisChange> changes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& from = x.shape()[axes[i]];
    changes.push_back({axes[i], from, scaled_size(call, from, scales[i]), scales[i]});
  }
  return changes;
}

std::vector<AxisChange> by_scales(Call& call, Value x, const Ints& axes, size_t input) {
  const Value scales = cast(call.float_input(input), DType::F32);
  require_same_size(std::ssize(axes), element_count(scales.shape()),
                    "the scales do not fit the axes");
  const bool is_cheap =
      call.known().is_cheap_to_demand(scales) && !call.known().find_elements(scales);
  if (is_cheap || call.known().find_tensor(scales))
    return by_scales(call, x, axes, call.input_reals(input));
  call.known().wish_for(scales);
  std::vector<AxisChange> changes;
  for (const int64_t axis : axes) {
    const Value scale = call.known().element_of(scales, std::ssize(changes));
    const Dim& from = x.shape()[axis];
    if (const std::optional<Tensor> known = call.known().find_tensor(scale)) {
      changes.push_back(by_scales(call, x, {axis}, std::vector{std::get<double>(known->at(0))})[0]);
    } else {
      changes.push_back({axis, from, scaled_size(call, from, scale, 0), {}, {}, scale});
    }
  }
  return changes;
}

std::vector<AxisChange> by_sizes(Value x, const Ints& axes, const Shape& sizes,
                                 std::string_view policy) {
  require_count("the sizes", sizes.size(), axes.size());
  std::vector<AxisChange> changes;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (provably_less(sizes[i], 0)) fail("the sizes {} must not be negative", to_string(sizes));
    changes.push_back({axes[i], x.shape()[axes[i]], sizes[i]});
  }
  if (policy == "stretch" || changes.empty()) return changes;
  const auto [least, most] = std::ranges::minmax(changes, {}, &AxisChange::constant_scale);
  const AxisChange& chosen = policy == "not_larger" ? least : most;
  for (AxisChange& change : changes) {
    change.scale = chosen.constant_scale();
    change.to = floor_div(change.from * chosen.to * 2 + chosen.from, chosen.from * 2);
  }
  return changes;
}

// The region of interest holds the starts and then the ends.
void add_crops(Call& call, std::vector<AxisChange>& changes) {
  const int64_t count = std::ssize(changes);
  const Value region = reshape(cast(call.float_input(1), DType::F32), {2 * count});
  for (int64_t i = 0; i < count; ++i) {
    const Value ends = slice_axis(region, 0, i, 2, count);
    const bool is_whole = call.known().find_elements(ends) == Elements{0, 1};
    if (is_whole && changes[i].from == changes[i].to && changes[i].scale.value_or(1) == 1) continue;
    changes[i].crop = {slice_axis(ends, 0, 0, 1), slice_axis(ends, 0, 1, 1)};
  }
}

Results import_upsample(Call& call) {
  const Value x = call.input(0);
  const Ints axes = axes_from(0, x.rank());
  return resize(x, {call.choice("mode", {"nearest", "linear"})},
                call.opset() < 9 ? by_scales(call, x, axes, call.reals("scales"))
                                 : by_scales(call, x, axes, size_t{1}));
}

Results import_resize(Call& call) {
  if (call.opset() < 11) return import_upsample(call);
  const Value x = call.input(0);
  const ResizeMethod method{
      call.choice("mode", {"nearest", "linear", "cubic"}),
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a", -0.75),
      call.flag("exclude_outside"),
      call.flag("antialias"),
      call.real("extrapolation_value", 0)};
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Ints axes = resolve_axes(call.ints("axes", axes_from(0, x.rank())), x.rank());
  const auto is_given = [&](size_t index) {
    return call.has_input(index) && element_count(call.input(index).shape()) != 0;
  };
  if (is_given(2) == is_given(3)) fail("it needs either scales or sizes");
  std::vector<AxisChange> changes = is_given(3) ? by_sizes(x, axes, call.input_dims(3), policy)
                                                : by_scales(call, x, axes, size_t{2});
  call.ignore_input(1);
  if (method.coordinates == "tf_crop_and_resize") add_crops(call, changes);
  return resize(x, method, changes);
}

constexpr Operator kResamplingOperators[] = {
    {"Resize", import_resize},
    {"Upsample", import_upsample},
};

}  // namespace

std::span<const Operator> resampling_operators() { return kResamplingOperators; }

}  // namespace tenon::onnx
