// Pools over regions of interest. Along each axis, a region is cut into bins, and each bin reads
// some pixels: its taps. Tensors of taps are [regions, bins, taps].
#include <algorithm>

#include "operators/interpolation.h"
#include "operators/sliding.h"
#include "tenon/ir/control.h"

namespace tenon::onnx {
namespace {

// How many times its image's size a region may be, where that decides the number of samples.
constexpr int64_t kLargestRegion = 4;

struct BinTaps {
  Value pixel;
  // False for the taps that are left over in a small bin.
  Value is_used;
  Value weight;
};

// A coordinate of each region, as [regions, 1, 1].
Value corner(Call& call, int64_t column) {
  const Value regions = call.float_input(1);
  require_count("the shape of the regions", regions.rank(), 2);
  return unsqueeze(slice_axis(regions, 1, column, 1), {2}) * call.real("spatial_scale", 1);
}

// The most that any bin needs, as a dim that is set when the graph runs, so that small regions are
// little work. Over `limit` it is an error.
Dim most_needed(Value needed, const Dim& limit) {
  const Value most = cast(reduce(Op::ReduceMax, needed, {0, 1, 2}), DType::I64);
  return set_dim(maximum(most, one_like(most)),
                 new_symbol(needed.graph(), "samples_across_a_bin",
                            {1, std::max<int64_t>(limit.bounds().max, 2)}));
}

// Combines `term(pixels, weights)` over the taps of each bin, for [regions, C, bins, bins].
Value pool_bins(Op op, Value image, Value batch_indices, const BinTaps& rows,
                const BinTaps& columns, const std::function<Value(Value, Value)>& term) {
  require_count("the image's shape", image.rank(), 4);
  const Shape& size = image.shape();
  const auto down = [](Value x) { return unsqueeze(x, {2, 4, 5}); };
  const auto across = [](Value x) { return unsqueeze(x, {1, 3, 5}); };
  // This gather checks each index.
  const Value batch = gather(positions(image.graph(), DType::I64, size[0]), batch_indices, 0);
  const Value row = align_to_axis(batch, 0, 3) * dim_like(batch, size[1]) + rows.pixel;
  const Value row_start = down(row * dim_like(row, size[2]));
  Shape shape = broadcast_shapes(row_start.shape(), across(columns.pixel).shape());
  shape.back() = size[3];
  // With all their operands broadcast first, these fuse into the reduction and are never stored.
  const auto pair = [&](Op combiner, Value a, Value b) {
    return operation(combiner, {broadcast(a, shape), broadcast(b, shape)});
  };
  Shape table = shape;
  table[0] = size[0] * size[1] * size[2];
  const Value pixels = reshape(image, {table[0], 1, 1, 1, 1, size[3]});
  const Value taps =
      gather_elements(broadcast(pixels, table), pair(Op::Add, row_start, across(columns.pixel)), 0);
  const Value terms = select(pair(Op::And, down(rows.is_used), across(columns.is_used)),
                             term(taps, pair(Op::Mul, down(rows.weight), across(columns.weight))),
                             scalar_like(image, op == Op::ReduceMax ? lowest(image.dtype()) : 0.0));
  return channels_first(squeeze(reduce(op, terms, {3, 4}), {3, 4}));
}

Results import_roi_align(Call& call) {
  const Value image = image_input(call);
  const bool is_centred =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio = call.integer("sampling_ratio", 0);
  Value samples_per_bin = one_like(image);
  // Each sample has two taps, the pixels on either side of it.
  const auto taps_along = [&](int64_t column, const Dim& size, int64_t bins) {
    const Value start = corner(call, column) + (is_centred ? -0.5 : 0);
    Value length = corner(call, column + 2) + (is_centred ? -0.5 : 0) - start;
    if (!is_centred) length = maximum(length, one_like(length));
    const Value bin = length / dim_like(length, bins);
    const Value samples = ratio > 0 ? broadcast(dim_like(bin, ratio), bin.shape()) : ceil(bin);
    const Dim most =
        ratio > 0 ? ratio : most_needed(samples, ceil_div(size * kLargestRegion, bins));
    samples_per_bin = samples_per_bin * samples;

    const Value tap = positions(call.graph(), bin.dtype(), most * 2, 2, 3);
    const Value sample = floor(tap * 0.5);
    const Value at = start + positions(call.graph(), bin.dtype(), bins, 1, 3) * bin +
                     (sample + 0.5) * bin / samples;
    const Value is_near =
        less_equal(scalar_like(at, -1.0), at) & less_equal(at, dim_like(at, size));
    const Value position = clamp(at, zero_like(at), dim_like(at, size - 1));
    const Value pixel = floor(position) + (tap - sample * 2.0);
    return BinTaps{clamped_indices(pixel, size), less(sample, samples),
                   select(is_near, -abs(pixel - position) + 1.0, zero_like(at))};
  };
  const BinTaps rows = taps_along(1, image.shape()[1], call.count("output_height", 1));
  const BinTaps columns = taps_along(0, image.shape()[2], call.count("output_width", 1));
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  const Value y = pool_bins(averages ? Op::ReduceSum : Op::ReduceMax, image, call.input(2), rows,
                            columns, [](Value pixels, Value weights) { return pixels * weights; });
  const Value count = unsqueeze(samples_per_bin, {3});
  return select(less(zero_like(count), count), averages ? y / count : y, zero_like(y));
}

Results import_max_roi_pool(Call& call) {
  const Value image = image_input(call);
  const Ints bins = per_axis(call, "pooled_shape", 2, 1);
  const auto rounded = [](Value x) {
    return select(is_negative(x), ceil(x + -0.5), floor(x + 0.5));
  };
  const auto taps_along = [&](int64_t column, const Dim& size, int64_t count) {
    const Value start = rounded(corner(call, column));
    const Value length = maximum(rounded(corner(call, column + 2)) - start + 1.0, one_like(start));
    const Value bin = length / dim_like(length, count);
    const Value index = positions(call.graph(), bin.dtype(), count, 1, 3);
    const auto edge = [&](Value at) {
      return clamp(at + start, zero_like(at), dim_like(at, size));
    };
    const Value first = edge(floor(index * bin));
    const Value pixels = edge(ceil((index + 1.0) * bin)) - first;
    const Value tap = positions(call.graph(), bin.dtype(), most_needed(pixels, size), 2, 3);
    return BinTaps{clamped_indices(first + tap, size), less(tap, pixels), pixels};
  };
  const BinTaps rows = taps_along(2, image.shape()[1], bins[0]);
  const BinTaps columns = taps_along(1, image.shape()[2], bins[1]);
  const Value batch = cast(row_at(call.input(1), 1, 0), DType::I64);
  const Value y = pool_bins(Op::ReduceMax, image, batch, rows, columns,
                            [](Value pixels, Value) { return pixels; });
  const Value area = unsqueeze(rows.weight * transpose_matrix(columns.weight), {1});
  return select(less(zero_like(area), area), y, zero_like(y));
}

constexpr Operator kRegionOfInterestOperators[] = {
    {"MaxRoiPool", import_max_roi_pool},
    {"RoiAlign", import_roi_align},
};

}  // namespace

std::span<const Operator> region_of_interest_operators() { return kRegionOfInterestOperators; }

}  // namespace tenon::onnx
