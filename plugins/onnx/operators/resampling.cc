// Resize, Upsample and GridSample. Resizing computes its coordinates in float32, as the runtimes
// that models are checked against do: which pixel is nearest can depend on that rounding.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "operators/helpers.h"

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
};

struct AxisChange {
  int64_t axis = 0;
  Dim from;
  Dim to;
  // None where it is to / from.
  std::optional<double> scale;

  double constant_scale() const {
    return scale ? *scale : static_cast<float>(to.constant()) / static_cast<float>(from.constant());
  }
};

Value ceil(Value x) { return operation(Op::Ceil, {x}); }

// Where each output pixel lies in the input.
Value source_coordinates(Graph& graph, const Method& method, const AxisChange& change) {
  const Value index = positions(graph, DType::F32, change.to);
  const auto number = [&](const Dim& dim) { return dim_like(index, dim); };
  const Value scale =
      change.scale ? scalar_like(index, *change.scale) : number(change.to) / number(change.from);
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

// Whole-numbered floats as indices into an axis, with the edge standing for what lies outside.
Value clamped_indices(Value position, const Dim& size) {
  const Value index = cast(position, DType::I64);
  return clamp(index, zero_like(index), dim_like(index, size - 1));
}

Value is_inside(Value position, const Dim& size) {
  return less_equal(zero_like(position), position) & less(position, dim_like(position, size));
}

Value resize_nearest(Value x, const Method& method, const AxisChange& change) {
  std::string rounding = method.rounding;
  if (rounding.empty()) rounding = change.constant_scale() < 1 ? "ceil" : "floor";
  const Dim factor = floor_div(change.to, change.from);
  const bool is_whole = factor.is_constant() && factor * change.from == change.to &&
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
  const Value zero = zero_like(distance);
  if (method.mode == "linear") return maximum(-distance + 1.0, zero);
  const double a = method.cubic_coefficient;
  const Value near = (distance * (a + 2) + -(a + 3)) * distance * distance + 1.0;
  const Value far = (((distance + -5.0) * distance + 8.0) * distance + -4.0) * a;
  return select(less(distance, one_like(distance)), near,
                select(less(distance, scalar_like(distance, 2.0)), far, zero));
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

Value resize(Value x, const Method& method, const std::vector<AxisChange>& changes) {
  if (method.mode != "nearest" && !is_float(x.dtype()))
    fail("mode '{}' takes only floats", method.mode);
  for (const AxisChange& change : changes) {
    if (change.from == change.to && change.scale.value_or(1) == 1) continue;
    if (change.from == 0) fail("cannot resize the empty axis {}", change.axis);
    x = method.mode == "nearest" ? resize_nearest(x, method, change)
                                 : resize_filtered(x, method, change);
  }
  return x;
}

Dim scaled_size(const Dim& size, double scale) {
  if (!(scale > 0) || !std::isfinite(scale)) fail("a scale must be positive, not {}", scale);
  // Such a scale is exact in any arithmetic, so a Dim can follow it.
  constexpr int64_t kDenominator = 256;
  const auto whole = [](double value) { return std::get<int64_t>(convert(value, DType::I64)); };
  if (const double parts = scale * kDenominator; parts == std::floor(parts)) {
    const int64_t common = std::gcd(whole(parts), kDenominator);
    return floor_div(size * (whole(parts) / common), kDenominator / common);
  }
  return whole(static_cast<float>(size.constant()) * static_cast<float>(scale));
}

std::vector<AxisChange> by_scales(Value x, const Ints& axes, const std::vector<double>& scales) {
  require_count("the scales", scales.size(), axes.size());
  std::vector<AxisChange> changes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& from = x.shape()[axes[i]];
    changes.push_back({axes[i], from, scaled_size(from, scales[i]), scales[i]});
  }
  return changes;
}

std::vector<AxisChange> by_sizes(Value x, const Ints& axes, const Shape& sizes,
                                 std::string_view policy) {
  require_count("the sizes", sizes.size(), axes.size());
  std::vector<AxisChange> changes;
  for (size_t i = 0; i < axes.size(); ++i)
    changes.push_back({axes[i], x.shape()[axes[i]], sizes[i]});
  if (policy == "stretch" || changes.empty()) return changes;
  const auto [least, most] = std::ranges::minmax(changes, {}, &AxisChange::constant_scale);
  const AxisChange& chosen = policy == "not_larger" ? least : most;
  for (AxisChange& change : changes) {
    change.scale = chosen.constant_scale();
    change.to = floor_div(change.from * chosen.to * 2 + chosen.from, chosen.from * 2);
  }
  return changes;
}

Results import_upsample(Call& call) {
  const Value x = call.input(0);
  const std::vector<double> scales = call.opset() < 9 ? call.reals("scales") : call.input_reals(1);
  return resize(x, {call.choice("mode", {"nearest", "linear"})},
                by_scales(x, axes_from(0, x.rank()), scales));
}

Results import_resize(Call& call) {
  if (call.opset() < 11) return import_upsample(call);
  const Value x = call.input(0);
  const Method method{
      call.choice("mode", {"nearest", "linear", "cubic"}),
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn"}),
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a", -0.75),
      call.flag("exclude_outside"),
      call.flag("antialias")};
  // These two belong to tf_crop_and_resize, which is refused.
  call.ignore_input(1);
  call.ignore("extrapolation_value");
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Ints axes = resolve_axes(call.ints("axes", axes_from(0, x.rank())), x.rank());
  const auto is_given = [&](size_t index) {
    return call.has_input(index) && element_count(call.input(index).shape()) != 0;
  };
  if (is_given(2) == is_given(3)) fail("it needs either scales or sizes");
  if (is_given(3)) return resize(x, method, by_sizes(x, axes, call.input_dims(3), policy));

  const std::vector<AxisChange> changes = by_scales(x, axes, call.input_reals(2));
  // ONNX's own tests align the corners of the fractional size, and runtimes those of the whole one.
  for (const auto& [axis, from, to, scale] : changes) {
    if (method.coordinates == "align_corners" && from.is_constant() &&
        std::abs((static_cast<double>(from.constant()) * *scale) -
                 static_cast<double>(to.constant())) > 1e-3) {
      fail("align_corners is ambiguous when a scale gives a fractional size; export it with sizes");
    }
  }
  return resize(x, method, changes);
}

// Folds a coordinate back and forth between `low` and `low + span`.
Value reflect(Value position, double low, Value span) {
  const Value phase = operation(Op::Rem, {abs(position + -low), span * 2.0});
  return select(equal(span, zero_like(span)), span, minimum(phase, span * 2.0 - phase) + low);
}

struct Tap {
  Value index;  // Row-major, over the axes so far.
  Value weight;
  Value is_inside;
};

// The one or two pixels along an axis that a coordinate of the grid, in [-1, 1], reads.
std::vector<Tap> grid_taps(Call& call, Value coordinate, const Dim& size, bool is_nearest) {
  const std::string padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = call.flag("align_corners");
  const Value span = dim_like(coordinate, aligns ? size - 1 : size);
  const double low = aligns ? 0 : -0.5;
  Value position = (coordinate + 1.0) * span * 0.5 + low;
  if (padding == "reflection") position = reflect(position, low, span);
  if (padding != "zeros") position = clamp(position, zero_like(span), dim_like(span, size - 1));
  const auto tap = [&](Value pixel, Value weight) {
    return Tap{clamped_indices(pixel, size), weight, is_inside(pixel, size)};
  };
  if (is_nearest) return {tap(operation(Op::Round, {position}), one_like(position))};
  const Value left = floor(position);
  return {tap(left, left + 1.0 - position), tap(left + 1.0, position - left)};
}

Results import_grid_sample(Call& call) {
  const Value x = require_rank(call.float_input(0), 3);
  const Value grid = cast(call.float_input(1), x.dtype());
  const int64_t count = x.rank() - 2;
  if (count > 3 || grid.rank() != x.rank() || grid.shape().back() != count) {
    fail("cannot sample {} with the grid {}", to_string(x.type()), to_string(grid.type()));
  }
  const bool is_nearest =
      call.choice("mode", {call.opset() < 20 ? "bilinear" : "linear", "nearest"}) == "nearest";
  const Shape points = dims_between(grid, 1, count + 1);
  const Shape flat{grid.shape()[0], 1, element_count(points)};
  std::vector<Tap> corners;
  for (int64_t i = 0; i < count; ++i) {
    const Dim& size = x.shape()[2 + i];
    const Value coordinate = reshape(slice_axis(grid, count + 1, count - 1 - i, 1), flat);
    const std::vector<Tap> taps = grid_taps(call, coordinate, size, is_nearest);
    std::vector<Tap> product;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps) {
        product.push_back({corner.index * dim_like(tap.index, size) + tap.index,
                           corner.weight * tap.weight, corner.is_inside & tap.is_inside});
      }
    }
    corners = i == 0 ? taps : product;
  }
  std::vector<Value> terms;
  for (const Tap& corner : corners) {
    const Value indices = broadcast(corner.index, {x.shape()[0], x.shape()[1], flat[2]});
    const Value pixels = gather_elements(flatten_from(x, 2), indices, 2);
    terms.push_back(select(corner.is_inside, pixels * corner.weight, zero_like(x)));
  }
  return reshape(fold(Op::Add, terms), dims_between(x, 0, 2) + points);
}

constexpr Operator kResamplingOperators[] = {
    {"GridSample", import_grid_sample},
    {"Resize", import_resize},
    {"Upsample", import_upsample},
};

}  // namespace

std::span<const Operator> resampling_operators() { return kResamplingOperators; }

}  // namespace tenon::onnx
