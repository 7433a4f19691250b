// Resize and Upsample. They compute their coordinates in float32, as the runtimes that models are
// checked against do: which pixel is nearest can depend on that rounding.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "operators/interpolation.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMaxTaps = 1024;

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  // Empty before opset 11, which rounds down to enlarge and up to shrink.
  std::string rounding;
  double cubic_coefficient = -0.75;
  bool excludes_outside = false;
  bool antialiases = false;
  // What a crop reads outside the image.
  double outside = 0;
};

struct AxisChange {
  int64_t axis = 0;
  Dim from;
  Dim to;
  // None where it is to / from.
  std::optional<double> scale;
  // The start and the end of a crop, as shares of the axis.
  std::optional<std::pair<Value, Value>> crop;
  // A scale that only the run knows.
  std::optional<Value> given_scale;

  double constant_scale() const {
    if (given_scale) fail("this mode needs its scales while compiling; fix them with --bind");
    return scale ? *scale : static_cast<float>(to.constant()) / static_cast<float>(from.constant());
  }
};

// Where each output pixel lies in the input.
Value source_coordinates(Graph& graph, const Method& method, const AxisChange& change) {
  const Value index = positions(graph, DType::F32, change.to);
  const auto number = [&](const Dim& dim) { return dim_like(index, dim); };
  if (change.crop) {
    const auto [start, end] = *change.crop;
    const Value last = number(change.from - 1);
    return select(less(one_like(last), number(change.to)),
                  start * last + index * (end - start) * last / number(max(change.to - 1, 1)),
                  (start + end) * 0.5 * last);
  }
  const Value scale = change.given_scale.value_or(
      change.scale ? scalar_like(index, *change.scale) : number(change.to) / number(change.from));
  const std::string& mode = method.coordinates;
  if (mode == "asymmetric") return index / scale;
  if (mode == "tf_half_pixel_for_nn") return (index + 0.5) / scale;
  if (mode == "align_corners")
    return index * number(change.from - 1) / number(max(change.to - 1, 1));
  const Value centre = (index + 0.5) / scale + -0.5;
  if (mode == "pytorch_half_pixel") return centre * number(is_less(1, change.to));
  if (mode == "half_pixel") return centre;
  const Value kept = number(change.to) / (scale * number(change.from));
  return number(change.from) * 0.5 * (-kept + 1.0) + centre;
}

Value resize_nearest(Value x, const Method& method, const AxisChange& change) {
  std::string rounding = method.rounding;
  if (rounding.empty() && change.given_scale) {
    const Value at = source_coordinates(x.graph(), method, change);
    const Value shrinks = less(*change.given_scale, one_like(at));
    return gather(x, clamped_indices(select(shrinks, ceil(at), floor(at)), change.from),
                  change.axis);
  }
  if (rounding.empty()) rounding = change.constant_scale() < 1 ? "ceil" : "floor";
  const Dim factor = exact_quotient(change.to, change.from).value_or(0);
  const bool is_whole = !change.given_scale && factor.is_constant() &&
                        factor * change.from == change.to &&
                        change.scale.value_or(factor.constant()) == factor.constant();
  const bool is_centred =
      method.coordinates.ends_with("half_pixel") && rounding.starts_with("round");
  if (is_whole && (is_centred || (method.coordinates == "asymmetric" && rounding == "floor"))) {
    return repeat_elements(x, change.axis, factor);
  }
  Value position = source_coordinates(x.graph(), method, change);
  if (rounding.starts_with("round")) {
    position = rounding == "round_prefer_ceil" ? floor(position + 0.5) : ceil(position + -0.5);
  } else {
    position = rounding == "ceil" ? ceil(position) : floor(position);
  }
  return gather(x, clamped_indices(position, change.from), change.axis);
}

Value filter_weight(const Method& method, Value distance) {
  return method.mode == "linear" ? maximum(-distance + 1.0, zero_like(distance))
                                 : cubic_weight(distance, method.cubic_coefficient);
}

Value resize_filtered(Value x, const Method& method, const AxisChange& change) {
  const double narrowing = method.antialiases ? std::min(change.constant_scale(), 1.0) : 1.0;
  const double reach = std::ceil((method.mode == "linear" ? 1 : 2) / narrowing);
  if (!(2 * reach <= kMaxTaps))
    fail("antialiasing over more than {} pixels is not supported", kMaxTaps);
  const Value centre = source_coordinates(x.graph(), method, change);
  std::vector<Value> pixels;
  std::vector<Value> weights;
  for (double offset = 1 - reach; offset <= reach; ++offset) {
    const Value position = floor(centre) + offset;
    Value weight = filter_weight(method, abs(position - centre) * narrowing);
    if (method.excludes_outside)
      weight = select(is_inside(position, change.from), weight, zero_like(weight));
    pixels.push_back(gather(x, clamped_indices(position, change.from), change.axis));
    weights.push_back(weight);
  }
  const Value total = fold(Op::Add, weights);
  for (size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] =
        pixels[i] * align_to_axis(cast(weights[i] / total, x.dtype()), change.axis, x.rank());
  }
  return fold(Op::Add, pixels);
}

Value resize(Value x, const Method& method, std::vector<AxisChange> changes) {
  // Along the last axis each element is fetched on its own, so that is done where there are fewest.
  std::ranges::sort(changes, {}, [](const AxisChange& change) {
    const bool grows = change.to.typical() > change.from.typical();
    return std::pair(grows, grows ? -change.axis : change.axis);
  });
  const DType dtype = x.dtype();
  const bool is_rounded = method.mode != "nearest" && !is_float(dtype);
  if (is_rounded) x = cast(x, size_of(dtype) < 4 ? DType::F32 : DType::F64);
  std::vector<Value> outside;
  for (const AxisChange& change : changes) {
    if (change.from == change.to && change.scale.value_or(1) == 1 && !change.crop &&
        !change.given_scale)
      continue;
    if (change.from == 0) fail("cannot resize the empty axis {}", change.axis);
    x = method.mode == "nearest" ? resize_nearest(x, method, change)
                                 : resize_filtered(x, method, change);
    if (!change.crop) continue;
    const Value at = source_coordinates(x.graph(), method, change);
    outside.push_back(align_to_axis(is_negative(at) | less(dim_like(at, change.from - 1), at),
                                    change.axis, x.rank()));
  }
  if (!outside.empty()) x = select(fold(Op::Or, outside), scalar_like(x, method.outside), x);
  return is_rounded ? cast(operation(Op::Round, {x}), dtype) : x;
}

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
  const Method method{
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
