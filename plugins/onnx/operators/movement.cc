// Operators that rearrange, cut or extend a tensor.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/ir/size_conflict.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::onnx {
namespace {

// Takes out the sizes that both have, even where they are no plain product of dims.
void cancel_sizes(Shape& a, Shape& b) {
  std::erase_if(a, [&](const Dim& size) {
    const auto same = std::ranges::find(b, size);
    return same != b.end() && (b.erase(same), true);
  });
}

// Any number that a run reads may turn out to be 0 or -1, and so stand for another.
Shape resolve_in_the_run(Call& call, Value x, Shape shape, const std::vector<bool>& is_read,
                         bool copies_zeros) {
  Dim rest = 1;
  Shape is_inferred(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& size = shape[axis];
    if (is_read[axis] && copies_zeros && axis < x.shape().size())
      size = size + max(where_equal(size, 0), 0) * x.shape()[axis];
    if (is_read[axis] || size == -1) {
      is_inferred[axis] = is_less(size, 0);
      size = call.sizes().define(max(size, 0));
    }
    rest = rest * max(size, is_inferred[axis]);
  }
  const Dim inferred = call.sizes().define(floor_div(element_count(x.shape()), rest));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = call.sizes().define(max(shape[axis], is_inferred[axis] * inferred));
  return shape;
}

Results import_reshape(Call& call) {
  const Value x = call.input(0);
  const Shape asked = call.opset() < 5 ? to_dims(call.ints("shape")) : call.input_dims(1, -1);
  const bool copies_zeros = !call.flag("allowzero");
  Shape shape = asked;
  std::vector<bool> is_read;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && copies_zeros) shape[axis] = x.shape()[resolve_axis(axis, x.rank())];
    is_read.push_back(!asked[axis].is_constant() && call.is_read_by_the_run(1, axis));
  }
  const bool is_known = std::ranges::count(is_read, true) == 0;
  if (!is_known) shape = resolve_in_the_run(call, x, shape, is_read, copies_zeros);
  Shape from = x.shape();
  Shape to = shape;
  cancel_sizes(to, from);
  if (const auto open = std::ranges::find(to, Dim(-1)); open != to.end()) {
    const Dim rest = -element_count(to);
    const Dim total = element_count(from);
    *open = provably_less(rest, 0) ? 0 : call.sizes().whole_quotient(total, rest);
    *std::ranges::find(shape, Dim(-1)) = *open;
  }
  if (element_count(shape) == element_count(x.shape())) return reshape(x, shape);

  const SizeConflict conflict(
      fmt::format("cannot reshape {} to {}", to_string(x.type()), to_string(asked)),
      element_count(from), element_count(to));
  if (is_known && !call.sizes().has_equated(conflict)) throw SizeConflict(conflict);
  const Dim count = element_count(shape);
  call.sizes().require(where_equal(count, element_count(x.shape())), "it cannot give {} elements",
                       {count});
  return reshape(slice_axis(flatten_from(x, 0), 0, 0, count), shape);
}

Results import_flatten(Call& call) {
  const Value x = call.input(0);
  int64_t axis = call.integer("axis", 1);
  if (axis != x.rank()) axis = resolve_axis(axis, x.rank());
  return reshape(
      x, {element_count(dims_between(x, 0, axis)), element_count(dims_between(x, axis, x.rank()))});
}

Results import_squeeze(Call& call) {
  const Value x = call.input(0);
  Ints axes = resolve_axes(call.fixed_list("axes", 1, 13).value_or(Ints()), x.rank());
  if (!axes.empty()) return squeeze(x, axes);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.shape()[axis];
    if (size == 1) {
      axes.push_back(axis);
    } else {
      call.sizes().assume(1 - where_equal(size, 1), "its result has another rank for a size of 1");
    }
  }
  return squeeze(x, axes);
}

Results import_unsqueeze(Call& call) {
  const Value x = call.input(0);
  const Ints axes = call.opset() < 13 ? call.ints("axes") : call.input_ints(1);
  return unsqueeze(x, resolve_axes(axes, x.rank() + std::ssize(axes)));
}

Results import_transpose(Call& call) {
  const Value x = call.input(0);
  Ints reversed = identity_permutation(x.rank());
  std::ranges::reverse(reversed);
  return transpose(x, call.ints("perm", reversed));
}

Results import_expand(Call& call) {
  const Value x = call.input(0);
  const Shape asked = call.input_dims(1);
  if (is_constant(x.shape() + asked)) return broadcast(x, broadcast_shapes(x.shape(), asked));
  return stretch(x, call.sizes().broadcast({x.shape(), asked}));
}

Results import_tile(Call& call) {
  Value x = call.input(0);
  Shape repeats(x.rank(), 1);
  if (call.opset() < 6) {
    repeats[resolve_axis(call.input_int(2), x.rank())] = call.input_dim(1);
  } else {
    repeats = call.input_dims(1);
  }
  require_count("the repeats", repeats.size(), x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    shape[axis] = shape[axis] * repeats[axis];
    x = reshape(repeat_elements(unsqueeze(x, {axis}), axis, repeats[axis]), shape);
  }
  return x;
}

Results import_concat(Call& call) {
  std::vector<Value> parts = call.inputs();
  const Value first = parts[0];
  const int64_t axis = resolve_axis(call.integer("axis"), first.rank());
  std::erase_if(parts,
                [&](Value part) { return part.rank() == first.rank() && part.shape()[axis] == 0; });
  return parts.empty() ? first : concat(parts, axis);
}

Results import_split(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Dim total = x.shape()[axis];
  const int64_t count = call.integer("num_outputs", call.output_count());
  if (count < 1 || count != call.output_count()) {
    fail("it has {} outputs for {} parts", call.output_count(), count);
  }
  Shape sizes =
      call.list("split", 1, call.opset() < 2 && call.has_input(1) ? 1 : 13).value_or(Shape());
  if (sizes.empty()) {
    sizes.assign(count, ceil_div(total, count));
    if (call.opset() >= 18) sizes.back() = total - sizes[0] * (count - 1);
  }
  require_count("the split", sizes.size(), count);
  return split(x, axis, sizes);
}

Value slice_range(Sizes& sizes, Value x, int64_t axis, const Dim& start, const Dim& end,
                  int64_t step) {
  // A longer formula would be repeated in every later size.
  constexpr int64_t kMostFactors = 8;
  const Dim size = x.shape()[axis];
  const auto shortened = [&](const Dim& dim) {
    return dim.is_open() && dim.factor_count() > kMostFactors ? sizes.define(dim, size) : dim;
  };
  const auto bound = [&](const Dim& index, const Dim& low, const Dim& high) {
    if (size.is_open() && index.is_constant() && std::abs(index.constant()) >= kMaxOpenSize)
      return index.constant() > 0 ? high : low;
    return min(max(from_start(index, size), low), high);
  };
  if (step == 0) fail("the step must not be 0");
  const Dim first = bound(start, 0, step > 0 ? size : size - 1);
  const Dim distance = step > 0 ? bound(end, 0, size) - first : first - bound(end, -1, size - 1);
  const Dim length = shortened(max(ceil_div(distance, std::abs(step)), 0));
  if (length == 0) return slice_axis(x, axis, 0, 0);
  return slice_axis(x, axis, step > 0 ? shortened(first) : first, length, length == 1 ? 1 : step);
}

Results import_slice(Call& call) {
  Value x = call.input(0);
  // Beyond this, every index or step means the same. Exporters write "to the end" as the limits of
  // int64, on which a Dim would overflow.
  int64_t reach = 0;
  for (const Dim& size : x.shape())
    reach = std::max(reach, size.is_open() ? kMaxOpenSize : size.bounds().max + 1);
  const auto within_reach = [&](Ints numbers) {
    for (int64_t& number : numbers) number = std::clamp(number, -reach, reach);
    return numbers;
  };
  // DynamicSlice is older than the opset that gave Slice these inputs.
  const int64_t since = call.has_input(1) ? 0 : 10;
  const auto indices = [&](std::string_view name, size_t index) {
    return call.opset() < since ? to_dims(within_reach(call.ints(name)))
                                : call.input_dims_within(index, {-reach, reach});
  };
  const Shape starts = indices("starts", 1);
  const Shape ends = indices("ends", 2);
  const auto given_axes = call.fixed_list("axes", 3, since);
  const Ints axes =
      resolve_axes(given_axes ? *given_axes : axes_from(0, std::ssize(starts)), x.rank());
  const Ints steps = call.has_input(4) ? within_reach(call.input_ints(4)) : Ints(starts.size(), 1);
  require_count("the ends", ends.size(), starts.size());
  require_count("the axes", axes.size(), starts.size());
  require_count("the steps", steps.size(), starts.size());
  for (size_t i = 0; i < axes.size(); ++i)
    x = slice_range(call.sizes(), x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Results import_pad(Call& call) {
  Value x = call.input(0);
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads =
      call.opset() < 11 ? to_dims(call.ints("pads")) : call.input_dims(1, -kMaxOpenSize);
  const Ints axes =
      call.has_input(3) ? resolve_axes(call.input_ints(3), x.rank()) : axes_from(0, x.rank());
  require_count("the pads", pads.size(), 2 * axes.size());
  Value fill = scalar_like(x, call.opset() < 11 ? call.real("value", 0) : 0);
  if (call.has_elements(2)) fill = call.scalar_input(2);

  Shape low(x.rank());
  Shape high(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    low[axes[i]] = pads[i];
    high[axes[i]] = pads[i + axes.size()];
  }
  if (mode == "constant") return pad_or_crop(x, fill, low, high);
  for (const int64_t axis : axes) {
    x = slice_axis(x, axis, max(-low[axis], 0),
                   x.shape()[axis] + min(low[axis], 0) + min(high[axis], 0));
    const Dim before = max(low[axis], 0);
    const Dim after = max(high[axis], 0);
    if (before != 0 || after != 0) x = pad_from_itself(x, axis, before, after, mode);
  }
  return x;
}

Results import_center_crop_pad(Call& call) {
  const Value x = call.input(0);
  const Shape sizes = call.input_dims(1);
  const Ints axes = resolve_axes(call.ints("axes", axes_from(0, x.rank())), x.rank());
  require_count("the shape", sizes.size(), axes.size());
  Shape low(x.rank());
  Shape high(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.shape()[axes[i]];
    low[axes[i]] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    high[axes[i]] = growth - low[axes[i]];
  }
  return pad_or_crop(x, zero_like(x), low, high);
}

int64_t block_size(Call& call) {
  require_count("the input's shape", call.input(0).rank(), 4);
  return call.count("blocksize");
}

Results import_depth_to_space(Call& call) {
  const Dim block = block_size(call);
  const Value x = call.input(0);
  const Shape& from = x.shape();
  const Dim channels = floor_div(from[1], block * block);
  require_same_size(channels * block * block, from[1], "the channels do not fill whole blocks");
  const Value blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {from[0], block, block, channels, from[2], from[3]}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {from[0], channels, block, block, from[2], from[3]}),
                      {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {from[0], channels, from[2] * block, from[3] * block});
}

Results import_space_to_depth(Call& call) {
  const Dim block = block_size(call);
  const Value x = call.input(0);
  const Shape& from = x.shape();
  const Dim height = floor_div(from[2], block);
  const Dim width = floor_div(from[3], block);
  require_same_shape({height * block, width * block}, {from[2], from[3]},
                     "an image of whole blocks");
  const Value blocks = reshape(x, {from[0], from[1], height, block, width, block});
  const bool is_channel_first = call.opset() >= 28 && call.choice("mode", {"DCR", "CRD"}) == "CRD";
  return reshape(
      transpose(blocks, is_channel_first ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4}),
      {from[0], from[1] * block * block, height, width});
}

constexpr Operator kMovementOperators[] = {
    {"CenterCropPad", import_center_crop_pad},
    {"Concat", import_concat},
    {"DepthToSpace", import_depth_to_space},
    {"DynamicSlice", import_slice},
    {"Expand", import_expand},
    {"Flatten", import_flatten},
    {"Pad", import_pad},
    {"Reshape", import_reshape},
    {"Slice", import_slice},
    {"SpaceToDepth", import_space_to_depth},
    {"Split", import_split},
    {"Squeeze", import_squeeze},
    {"Tile", import_tile},
    {"Transpose", import_transpose},
    {"Unsqueeze", import_unsqueeze},
};

}  // namespace

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace tenon::onnx
