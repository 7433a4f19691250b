#include "tenon/sdk/frontend/resampling.h"

#include <algorithm>
#include <cmath>

#include "tenon/sdk/frontend/sampling.h"
#include "tenon/sdk/frontend/symbolic.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kMaxTaps = 1024;

// Where each output pixel lies in the input.
Value source_coordinates(Graph& graph, const ResizeMethod& method, const AxisChange& change) {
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

Value resize_nearest(Value x, const ResizeMethod& method, const AxisChange& change) {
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

Value filter_weight(const ResizeMethod& method, Value distance) {
  return method.mode == "linear" ? maximum(-distance + 1.0, zero_like(distance))
                                 : cubic_weight(distance, method.cubic_coefficient);
}

Value resize_filtered(Value x, const ResizeMethod& method, const AxisChange& change) {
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

}  // namespace

Value resize(Value x, const ResizeMethod& method, std::vector<AxisChange> changes) {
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

}  // namespace tenon::frontend
