// Pools over regions of interest. Along each axis a region is cut into bins, each bin takes some
// samples, and each sample reads a pixel or two: its taps.
//
// A loop goes over the samples of a bin, and each pass covers only the regions that have that many.
// So the work is in step with the regions' areas, and the memory with the result.
#include <algorithm>

#include "operators/operators.h"
#include "operators/sliding.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/sampling.h"

namespace tenon::onnx {
namespace {

// A pass takes several samples, for up to about this many terms in all. The terms are not stored,
// but a GPU takes no larger tensor. Unequal regions get fewer, since some of theirs are wasted.
constexpr int64_t kTermsOfEqualRegions = 1 << 25;
constexpr int64_t kTermsOfUnequalRegions = 1 << 16;
constexpr int64_t kMostSamplesOfAPass = 1024;

// Each is [regions, bins, samples, taps], or broadcasts to that.
struct BinTaps {
  Value pixel;
  // False for a sample that is 0.
  Value is_read;
  std::optional<Value> weight;
};

// How the regions are sampled along one axis.
struct BinAxis {
  Dim bins;
  // [regions, 1, 1, 1] of i64, from 1 to `most`: how many samples to take in each bin.
  Value count;
  int64_t most = 1;
  // Whether `count` is `most` for every region.
  bool is_uniform = false;
  // Takes the samples' numbers as [n, 1, samples, 1], for the first n regions.
  std::function<BinTaps(Value)> taps;
};

// The rows and the columns of the regions.
using BinAxes = std::array<BinAxis, 2>;

// The regions of `x` that `like` has.
Value leading_regions(Value x, Value like) { return slice_axis(x, 0, 0, like.shape()[0]); }

// Combines the samples of each bin by ReduceSum or ReduceMax.
class BinPool {
 public:
  BinPool(Op op, Value image, Value batch_indices, BinAxes axes)
      : op_(op), image_(image), axes_(std::move(axes)), count_(axes_[0].count * axes_[1].count) {
    require_same_size(element_count(batch_indices.shape()), count_.shape()[0],
                      "the batch indices and the regions differ in number");
    // This gather checks each index.
    const Value images = positions(image.graph(), DType::I64, image.shape()[0]);
    batch_ = reshape(gather(images, batch_indices, 0), count_.shape());
    const Value pixels =
        reshape(image, {element_count(dims_between(image, 0, 3)), image.shape()[3]});
    pixels_ = pad(pixels, zero_like(pixels), {0, 0}, {1, 0});
    const Dim most = Dim(axes_[0].most) * axes_[1].most;
    const int64_t results = element_count(shape_for(count_.shape()[0])).typical();
    const int64_t terms = axes_[0].is_uniform ? kTermsOfEqualRegions : kTermsOfUnequalRegions;
    const int64_t fit =
        std::clamp<int64_t>(terms / std::max<int64_t>(results, 1), 1, kMostSamplesOfAPass);
    most_passes_ = ceil_div(most, fit).constant();
    step_ = ceil_div(most, most_passes_).constant();
  }

  // [regions, bins, bins, C], where every region has the same number of samples.
  Value of_equal_regions() const {
    const Dim regions = count_.shape()[0];
    if (most_passes_ == 1) return samples_of_pass(0, regions);
    const auto pass = [&](const Dim& index, const std::vector<Value>& totals) {
      return LoopPass{{combined(totals[0], samples_of_pass(index, regions))}};
    };
    const Value start = broadcast(nothing(), shape_for(regions));
    return repeat(image_.graph(), {most_passes_, {start}}, pass).last[0];
  }

  // The same, where no region has more samples than the one before it. The last samples come first,
  // so that the totals only grow by the regions that join.
  Value of_sorted_regions() const {
    Graph& graph = image_.graph();
    const Dim regions = count_.shape()[0];
    const Value needed = (count_ + static_cast<double>(step_ - 1)) / dim_like(count_, step_);
    const Value largest = maximum(reduce(Op::ReduceMax, needed, {0}), zero_like(needed));
    const Interval some_passes{0, std::min(most_passes_, kMostPasses)};
    const Dim passes = set_dim(largest, new_symbol(graph, "samples_in_a_bin", some_passes));

    const auto pass = [&](const Dim& index, const std::vector<Value>& totals) {
      const Dim number = passes - 1 - index;
      const Value takes_part = cast(less(dim_like(needed, number), needed), DType::I32);
      const Dim active =
          set_dim(reduce(Op::ReduceSum, takes_part, {0}), new_size(graph, "regions", regions));
      const Dim joining = active - totals[0].shape()[0];
      const Value before = pad_or_crop(totals[0], nothing(), Shape(4), {joining, 0, 0, 0});
      return LoopPass{{combined(before, samples_of_pass(number, active))}};
    };
    const Value none = broadcast(nothing(), shape_for(0));
    const Shape growing = shape_for(new_size(graph, "regions_so_far", regions));
    return repeat(graph, {passes, {none}, {growing}}, pass).last[0];
  }

 private:
  Shape shape_for(const Dim& regions) const {
    return {regions, axes_[0].bins, axes_[1].bins, image_.shape()[3]};
  }

  Value nothing() const {
    return scalar_like(image_, op_ == Op::ReduceMax ? lowest(image_.dtype()) : 0.0);
  }
  Value combined(Value a, Value b) const { return operation(combiner_of(op_), {a, b}); }

  // Adds an axis of channels. A pass would move the image's transpose past a plain gather, and the
  // channels would be read one at a time.
  Value pixels_at(Value index) const {
    const Dim channels = image_.shape()[3];
    const Dim count = element_count(index.shape());
    const Value rows = broadcast(reshape(index, {count, 1}), {count, channels});
    return reshape(gather_elements(pixels_, rows, 0), index.shape() + Shape{channels});
  }

  // Of the first `regions`. Past a region's last sample, a maximum repeats it and a sum adds zeros.
  Value samples_of_pass(const Dim& pass, const Dim& regions) const {
    const Value count = slice_axis(count_, 0, 0, regions);
    const Value number =
        positions(image_.graph(), DType::I64, step_, 2, 4) + dim_like(count, pass * step_);
    const Value sample = minimum(number, count + -1.0);
    const Value width = leading_regions(axes_[1].count, count);
    const BinTaps rows = axes_[0].taps(sample / width);
    const BinTaps columns = axes_[1].taps(operation(Op::Rem, {sample, width}));

    // Gives [regions, bins, bins, samples, pairs of taps].
    const auto pair = [](Op op, Value row, Value column) {
      return flatten_from(operation(op, {unsqueeze(row, {2, 5}), unsqueeze(column, {1, 4})}), 4);
    };
    const Shape& size = image_.shape();
    const Value row = leading_regions(batch_, count) * dim_like(count, size[1]) + rows.pixel;
    const Value is_read = op_ == Op::ReduceMax ? rows.is_read : rows.is_read & less(number, count);
    const Value index = select(pair(Op::And, is_read, columns.is_read),
                               pair(Op::Add, row * dim_like(row, size[2]), columns.pixel),
                               dim_like(row, pixels_.shape()[0] - 1));
    std::vector<Value> terms;
    for (int64_t tap = 0; tap < index.shape()[4].constant(); ++tap) {
      terms.push_back(pixels_at(row_at(index, 4, tap)));
    }
    if (rows.weight && columns.weight) {
      const Value weights = pair(Op::Mul, *rows.weight, *columns.weight);
      for (size_t tap = 0; tap < terms.size(); ++tap) {
        terms[tap] = terms[tap] * slice_axis(weights, 4, static_cast<int64_t>(tap), 1);
      }
    }
    return squeeze(reduce(op_, fold(combiner_of(op_), terms), {3}), {3});
  }

  Op op_;
  Value image_;
  BinAxes axes_;
  // A row for each pixel, and one of zeros for the samples that read none.
  Value pixels_;
  // For each region: the samples in a bin, and its image.
  Value count_;
  Value batch_;
  int64_t most_passes_ = 1;
  // The samples of one pass.
  int64_t step_ = 1;
};

// Gives [regions, C, bins, bins]. `axes_of` takes the rows of `regions` in any order.
Value pool_bins(Op op, Value image, Value regions, Value batch_indices,
                const std::function<BinAxes(Value regions)>& axes_of) {
  const BinAxes axes = axes_of(regions);
  const BinPool as_given(op, image, batch_indices, axes);
  if (axes[0].is_uniform) return channels_first(as_given.of_equal_regions());
  const Value counts = flatten_from(axes[0].count * axes[1].count, 0);
  const Value order = arg_sort(counts, 0, counts.shape()[0], true);
  const BinPool sorted(op, image, gather(batch_indices, order, 0),
                       axes_of(gather(regions, order, 0)));
  const Value places = arg_sort(order, 0, counts.shape()[0], false);
  return channels_first(gather(sorted.of_sorted_regions(), places, 0));
}

Value pooled_image(Call& call) {
  require_count("the image's shape", call.float_input(0).rank(), 4);
  return image_input(call);
}

Value regions_input(Call& call) {
  const Value regions = call.float_input(1);
  require_count("the shape of the regions", regions.rank(), 2);
  return regions;
}

// A coordinate of each region, as [regions, 1, 1, 1].
Value corner(Call& call, Value regions, int64_t column) {
  return unsqueeze(slice_axis(regions, 1, column, 1), {2, 3}) * call.real("spatial_scale", 1);
}

// The most that any bin of a region needs, as BinAxis::count.
Value largest_count(Value needed, int64_t most) {
  const Value count = cast(reduce(Op::ReduceMax, needed, {1}), DType::I64);
  return clamp(count, one_like(count), scalar_like(count, most));
}

// A region's extent along one axis, for RoiAlign.
struct AlignedBins {
  Value start;
  Value bin_size;
  // In each bin.
  Value samples;
};

// Each sample has two taps, the pixels on either side of it. With no fixed `ratio`, a bin skips the
// samples outside the image, which are 0, but for one on each side.
BinAxis aligned_axis(const AlignedBins& region, const Dim& size, int64_t bins, int64_t ratio) {
  Graph& graph = region.start.graph();
  const DType dtype = region.start.dtype();
  const Value start = region.start + positions(graph, dtype, bins, 1, 4) * region.bin_size;
  BinAxis axis{.bins = bins, .most = ratio, .is_uniform = ratio > 0};
  Value first = broadcast(zero_like(start), start.shape());
  if (axis.is_uniform) {
    axis.count = cast(region.samples, DType::I64);
  } else {
    const auto sample_at = [&](const Dim& place, double margin) {
      const Value sample = (dim_like(start, place) - start) * region.samples / region.bin_size;
      return clamp(floor(sample) + margin, zero_like(start), region.samples + -1.0);
    };
    first = sample_at(-1, -2);
    // Samples are over half a pixel apart.
    axis.most = (2 * size.most()) + 8;
    axis.count = largest_count(sample_at(size, 2) - first + 1.0, axis.most);
  }
  axis.taps = [=, &graph](Value number) {
    const auto own = [&](Value x) { return leading_regions(x, number); };
    // Where another bin needs more samples, this one's last might belong to its neighbour.
    const Value last_start = own(region.samples) - cast(own(axis.count), dtype);
    const Value sample = minimum(own(first), last_start) + cast(number, dtype);
    const Value at = own(start) + (sample + 0.5) * own(region.bin_size) / own(region.samples);
    const Value is_near =
        less_equal(scalar_like(at, -1.0), at) & less_equal(at, dim_like(at, size));
    const Value position = clamp(at, zero_like(at), dim_like(at, size - 1));
    const Value pixel = floor(position) + positions(graph, dtype, 2);
    return BinTaps{clamped_indices(pixel, size), is_near, -abs(pixel - position) + 1.0};
  };
  return axis;
}

Results import_roi_align(Call& call) {
  const Value image = pooled_image(call);
  const bool is_centred =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio =
      checked_count("sampling_ratio", std::max<int64_t>(call.integer("sampling_ratio", 0), 0), 0);
  const std::array bins{call.count("output_height", 1), call.count("output_width", 1)};
  const auto bins_along = [&](Value regions, int64_t axis) {
    const auto edge = [&](int64_t column) {
      const Value at = corner(call, regions, column);
      return is_centred ? at + -0.5 : at;
    };
    const Value start = edge(1 - axis);
    Value length = edge(3 - axis) - start;
    if (!is_centred) length = maximum(length, one_like(length));
    const Value bin = length / dim_like(length, bins[axis]);
    return AlignedBins{start, bin,
                       ratio > 0 ? broadcast(dim_like(bin, ratio), bin.shape()) : ceil(bin)};
  };
  const auto axes_of = [&](Value regions) {
    return BinAxes{aligned_axis(bins_along(regions, 0), image.shape()[1], bins[0], ratio),
                   aligned_axis(bins_along(regions, 1), image.shape()[2], bins[1], ratio)};
  };
  const Value regions = regions_input(call);
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  const Value y =
      pool_bins(averages ? Op::ReduceSum : Op::ReduceMax, image, regions, call.input(2), axes_of);
  const Value down = bins_along(regions, 0).samples;
  const Value across = bins_along(regions, 1).samples;
  return select(less(zero_like(y), minimum(down, across)), averages ? y / (down * across) : y,
                zero_like(y));
}

// Each pixel of a bin is a sample. A bin with fewer than the others repeats its last.
BinAxis whole_pixel_axis(Value low, Value high, const Dim& size, int64_t bins) {
  const auto rounded = [](Value x) {
    return select(is_negative(x), ceil(x + -0.5), floor(x + 0.5));
  };
  const Value start = rounded(low);
  const Value bin = maximum(rounded(high) - start + 1.0, one_like(start)) / dim_like(start, bins);
  const Value index = positions(bin.graph(), bin.dtype(), bins, 1, 4);
  const auto edge = [&](Value at) { return clamp(at + start, zero_like(at), dim_like(at, size)); };
  const Value first = edge(floor(index * bin));
  const Value end = edge(ceil((index + 1.0) * bin));
  const auto taps = [=](Value number) {
    const Value from = leading_regions(first, number);
    const Value to = leading_regions(end, number);
    const Value pixel = minimum(from + cast(number, from.dtype()), to + -1.0);
    return BinTaps{clamped_indices(pixel, size), less(from, to)};
  };
  const int64_t most = std::max<int64_t>(size.most(), 1);
  return {.bins = bins, .count = largest_count(end - first, most), .most = most, .taps = taps};
}

Results import_max_roi_pool(Call& call) {
  const Value image = pooled_image(call);
  const Ints bins = per_axis(call, "pooled_shape", 2, 1);
  const auto axes_of = [&](Value regions) {
    const auto along = [&](int64_t axis) {
      const Value low = corner(call, regions, 2 - axis);
      return whole_pixel_axis(low, corner(call, regions, 4 - axis), image.shape()[1 + axis],
                              bins[axis]);
    };
    return BinAxes{along(0), along(1)};
  };
  const Value regions = regions_input(call);
  return pool_bins(Op::ReduceMax, image, regions, cast(row_at(regions, 1, 0), DType::I64), axes_of);
}

constexpr Operator kRegionOfInterestOperators[] = {
    {"MaxRoiPool", import_max_roi_pool},
    {"RoiAlign", import_roi_align},
};

}  // namespace

std::span<const Operator> region_of_interest_operators() { return kRegionOfInterestOperators; }

}  // namespace tenon::onnx
