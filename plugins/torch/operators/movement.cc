// Joining, padding and rearranging tensors.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::torch {
namespace {

std::vector<Value> parts_to_join(Call& call) {
  std::vector<Value> parts = call.tensors(0);
  for (Value& part : parts) part = cast(part, call.result_dtype());
  return parts;
}

// An empty vector joins tensors of any rank.
Value joined(Call& call) {
  std::vector<Value> parts = parts_to_join(call);
  const Value first = parts[0];
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  const int64_t axis = call.integer("dim", 0);
  return parts.empty() ? first : concat(parts, resolve_axis(axis, parts[0].rank()));
}

Value stacked(Call& call) {
  const std::vector<Value> parts = parts_to_join(call);
  return stack(parts, resolve_axis(call.integer("dim", 0), parts[0].rank() + 1));
}

// As hstack, vstack and dstack, which first give their parts enough axes.
Value stacked_like_numpy(Call& call) {
  std::vector<Value> parts = parts_to_join(call);
  const bool is_deep = call.mentions("dstack");
  const bool is_wide = call.mentions("hstack") || call.mentions("column");
  for (Value& part : parts) {
    part = with_an_axis(part);
    if (part.rank() == 1 && !call.mentions("hstack")) part = unsqueeze(part, {is_wide ? 1 : 0});
    if (part.rank() == 2 && is_deep) part = unsqueeze(part, {2});
  }
  return concat(parts, is_deep ? 2 : is_wide && parts[0].rank() > 1 ? 1 : 0);
}

Value repeated(Call& call) {
  Value x = call.tensor(0);
  Shape counts = call.sizes(1);
  if (std::ssize(counts) < x.rank()) counts = Shape(x.rank() - counts.size(), 1) + counts;
  const Shape sizes = Shape(counts.size() - x.rank(), 1) + x.shape();
  Shape once;
  Shape often;
  Shape merged;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    once.insert(once.end(), {1, sizes[axis]});
    often.insert(often.end(), {counts[axis], sizes[axis]});
    merged.push_back(counts[axis] * sizes[axis]);
  }
  return reshape(broadcast(reshape(x, once), often), merged);
}

Value flipped(Call& call) {
  Value x = with_an_axis(call.tensor(0));
  for (const int64_t axis : resolve_axes(call.integers(1), x.rank())) x = reversed(x, axis);
  return x;
}

Value rolled_along(Value x, int64_t axis, const Dim& shift) {
  const Dim size = x.shape().at(axis);
  if (size == 0) return x;
  const Dim moved = mod(shift, size);
  return concat({slice_axis(x, axis, size - moved, moved), slice_axis(x, axis, 0, size - moved)},
                axis);
}

Value rolled(Call& call) {
  const Value given = call.tensor(0);
  Ints axes = call.integers("dims");
  Value x = axes.empty() ? flatten_from(given, 0) : with_an_axis(given);
  if (axes.empty()) axes = {0};
  const Shape shifts = call.sizes(1);
  require_count("the shifts", shifts.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    x = rolled_along(x, resolve_axis(axes[i], x.rank()), shifts[i]);
  return reshape(x, given.shape());
}

Value with_centred_frequencies(Call& call) {
  Value x = call.tensor(0);
  for (const int64_t axis : call.axes("dim", x))
    x = rolled_along(x, axis, floor_div(x.shape().at(axis) + (call.mentions("ifft") ? 1 : 0), 2));
  return x;
}

Value on_diagonal(Call& call) {
  const Value x = call.tensor(0);
  const int64_t offset = call.integer(call.mentions("diag_embed") ? "offset" : "diagonal", 0);
  if (x.rank() == 2 && !call.mentions("diag_embed")) return diagonal_of(x, offset, 0, 1);
  const Value all = broadcast(zero_like(x), call.result_shape());
  return written_back(
      all, diagonal_of(all, offset, call.axis("dim1", all, -2), call.axis("dim2", all, -1)), x);
}

// The amounts come in pairs, from the last axis on.
Value padded(Value x, Call& call) {
  const std::string mode = call.text("mode", call.mentions("reflection")    ? "reflect"
                                             : call.mentions("replication") ? "replicate"
                                                                            : "constant");
  const Shape amounts = call.sizes(call.has("pad") ? "pad" : "padding");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.rank())
    fail("it needs two amounts for each axis");
  Shape low(x.rank());
  Shape high(x.rank());
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    low[x.rank() - 1 - i] = amounts[2 * i];
    high[x.rank() - 1 - i] = amounts[(2 * i) + 1];
  }
  if (mode == "constant")
    return pad_or_crop(x, call.has("value") ? call.operand("value", x.dtype()) : zero_like(x), low,
                       high);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (mode == "circular") {
      // It wraps around what is left after cropping.
      const Dim start = max(-low[axis], 0);
      x = slice_axis(x, axis, start, x.shape().at(axis) - start + min(high[axis], 0));
      low[axis] = max(low[axis], 0);
      high[axis] = max(high[axis], 0);
    }
    if (low[axis] == 0 && high[axis] == 0) continue;
    x = pad_from_itself(x, axis, low[axis], high[axis],
                        mode == "replicate"  ? "edge"
                        : mode == "circular" ? "wrap"
                                             : mode);
  }
  return x;
}

Value triangle(Call& call) {
  const Value x = require_rank(call.tensor(0), 2);
  const Value offsets = diagonal_offsets(call.graph(), x.shape());
  const Value limit = dim_like(offsets, call.size("diagonal", 0));
  return select(call.mentions("triu") ? less_equal(limit, offsets) : less_equal(offsets, limit), x,
                zero_like(x));
}

// The last axes are split into `sizes`, put in `order`, and merged as declared.
Value rearranged(Call& call, Value x, int64_t count, const Shape& sizes, const Ints& order) {
  const Dim batch = element_count(dims_between(x, 0, x.rank() - count));
  return reshaped(transpose(reshaped(x, Shape{batch} + sizes), order), call.result_shape());
}

Value shuffle_pixels(Call& call) {
  const Value x = require_rank(call.tensor(0), 3);
  const int64_t factor = call.integer(1);
  const Shape image = dims_between(x, x.rank() - 3, x.rank());
  if (call.mentions("unshuffle")) {
    return rearranged(
        call, x, 3,
        {image[0], floor_div(image[1], factor), factor, floor_div(image[2], factor), factor},
        {0, 1, 3, 5, 2, 4});
  }
  return rearranged(call, x, 3,
                    {floor_div(image[0], Dim(factor) * factor), factor, factor, image[1], image[2]},
                    {0, 1, 4, 2, 5, 3});
}

Value shuffle_channels(Call& call) {
  const Value x = require_rank(call.tensor(0), 2);
  const Dim groups = call.size(1);
  const Dim pixels = element_count(dims_between(x, 2, x.rank()));
  return rearranged(call, x, x.rank() - 1, {groups, floor_div(x.shape().at(1), groups), pixels},
                    {0, 2, 1, 3});
}

Results grids(Call& call) {
  Results grids = call.tensors(0);
  const bool swaps = call.text("indexing") == "xy" && grids.size() > 1;
  for (int64_t i = 0; i < std::ssize(grids); ++i) {
    const int64_t axis = swaps && i < 2 ? 1 - i : i;
    grids[i] = broadcast(align_to_axis(with_an_axis(grids[i]), axis, std::ssize(grids)),
                         call.result_shape(i));
  }
  return grids;
}

Value differences(Call& call) {
  Value x = call.operand(0, call.result_dtype());
  const int64_t axis = call.axis("dim", x, -1);
  call.ignore({"prepend", "append"});
  if (call.integer("n", 1) == 0) return x;
  if (call.has("prepend")) x = concat({call.operand("prepend", x.dtype()), x}, axis);
  if (call.has("append")) x = concat({x, call.operand("append", x.dtype())}, axis);
  for (int64_t order = call.integer("n", 1); order > 0 && x.shape().at(axis) != 0; --order) {
    const Dim count = max(x.shape().at(axis) - 1, 0);
    x = operation(x.dtype() == DType::Bool ? Op::Xor : Op::Sub,
                  {slice_axis(x, axis, 1, count), slice_axis(x, axis, 0, count)});
  }
  return x;
}

}  // namespace

Operators movement_operators() {
  return {
      {"cat concat concatenate", joined, kMoves},
      {"stack", stacked, kMoves},
      {"hstack vstack dstack row_stack column_stack", stacked_like_numpy, kMoves},
      {"fliplr", [](Call& call) { return reversed(require_rank(call.tensor(0), 2), 1); }, kMoves},
      {"flipud", [](Call& call) { return reversed(require_rank(call.tensor(0), 1), 0); }, kMoves},
      {"fft_fftshift fft_ifftshift", with_centred_frequencies, kMoves},
      {"diag diag_embed", on_diagonal, kMoves},
      {"repeat tile", repeated, kMoves},
      {"flip", flipped, kMoves},
      {"roll", rolled, kMoves},
      {"pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d replication_pad3d",
       [](Call& call) { return padded(call.tensor(0), call); }, kMoves},
      {"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
       "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
       [](Value gradient, Call& call) {
         return gradient_of(gradient, call, [&](Value x) { return padded(x, call); });
       }},
      {"tril triu", triangle, kMoves},
      {"pixel_shuffle pixel_unshuffle", shuffle_pixels, kMoves},
      {"channel_shuffle", shuffle_channels, kMoves},
      {"meshgrid", grids},
      {"diff", differences},
      {"broadcast_tensors",
       [](Call& call) {
         Results all = call.tensors(0);
         for (Value& x : all) x = broadcast(x, call.result_shape());
         return all;
       }},
      {"copy",
       [](Call& call) {
         call.ignore({0});
         return broadcast(call.operand(1, call.result_dtype()), call.result_shape());
       },
       kMoves},
  };
}

}  // namespace tenon::torch
