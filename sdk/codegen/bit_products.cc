// With x = x0 + dx * a and w = w0 + dw * b for small whole numbers a and b,
//
//   sum(x * w) = dw * (dx * sum(a * b) + x0 * sum(b)) + w0 * sum(x)
//
// and sum(a * b) is a product of words for each pair of their bits. Floats are summed themselves
// for sum(x), so a NaN still reaches every result that it should.
#include "tenon/sdk/bit_products.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/tensor_ops.h"
#include "tenon/sdk/typical_sizes.h"
#include "tenon/sdk/value_sets.h"
#include "tenon/sdk/word_products.h"

namespace tenon::sdk {
namespace {

constexpr int64_t kWordBits = 32;
constexpr size_t kMostLevels = 4;

// The values base + step * i, for i from 0 to `top`.
struct Grid {
  double base = 0;
  double step = 1;
  int64_t top = 0;
};

// `values` are sorted. A scale's multiples may each be off by a rounding.
std::optional<Grid> grid_through(const std::vector<double>& values) {
  constexpr double kRounding = 0x1p-22;
  if (values.size() > kMostLevels || !std::isfinite(values.back() - values.front()))
    return std::nullopt;
  const double span = values.back() - values.front();
  if (span == 0) return Grid{values.front()};
  for (int64_t top = std::ssize(values) - 1; top < int64_t{kMostLevels}; ++top) {
    const double step = span / static_cast<double>(top);
    const auto is_on_grid = [&](double x) {
      return std::abs(std::remainder(x - values.front(), step)) <= kRounding * span;
    };
    if (std::ranges::all_of(values, is_on_grid)) return Grid{values.front(), step, top};
  }
  return std::nullopt;
}

// A tensor's grid, or one for each of its columns.
struct Levels {
  Value base;
  Value step;
  int bits = 1;

  static std::optional<Levels> on(Value x, const std::vector<Grid>& grids) {
    std::vector<double> bases;
    std::vector<double> steps;
    int64_t top = 1;
    for (const Grid& grid : grids) {
      if (!is_float(x.dtype()) && grid.step != std::rint(grid.step)) return std::nullopt;
      bases.push_back(grid.base);
      steps.push_back(grid.step);
      top = std::max(top, grid.top);
    }
    const auto constant = [&](const std::vector<double>& numbers) {
      const bool is_uniform = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
      return is_uniform ? scalar_like(x, numbers[0])
                        : x.graph().add_constant(frontend::vector_of(x.dtype(), numbers));
    };
    return Levels{constant(bases), constant(steps),
                  static_cast<int>(std::bit_width<uint64_t>(top))};
  }

  // The whole number of steps, in the type of `x`.
  Value count(Value x) const {
    if (!is_float(x.dtype())) return (x - base) / step;
    return operation(Op::Round, {(x - base) * folded(frontend::one_like(step) / step)});
  }
};

std::optional<Levels> levels_of_tensor(Value x) {
  const auto values = possible_values(x);
  const auto grid = values ? grid_through(*values) : std::nullopt;
  return grid ? Levels::on(x, {*grid}) : std::nullopt;
}

// A binary layer often has a scale for each filter.
std::optional<Levels> levels_of_columns(Value constant) {
  const Tensor& tensor = constant.node().tensor;
  std::vector<std::vector<double>> columns(tensor.shape().back());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::vector<double>& values = columns[i % columns.size()];
    const double x = std::get<double>(convert(tensor.at(i), DType::F64));
    if (std::ranges::find(values, x) == values.end()) values.push_back(x);
    if (values.size() > kMostLevels || std::isnan(x)) return std::nullopt;
  }
  std::vector<Grid> grids;
  for (std::vector<double>& values : columns) {
    std::ranges::sort(values);
    const std::optional<Grid> grid = grid_through(values);
    if (!grid) return std::nullopt;
    grids.push_back(*grid);
  }
  return Levels::on(constant, grids);
}

// A NaN gives any bits, since the result is NaN anyway. It must not take a saturating cast.
Value bit_of(Value counts, int bit, int bits) {
  const Value one = frontend::one_like(counts);
  if (bit == 1) return frontend::less(one, counts);
  const Value is_one = frontend::equal(counts, one);
  return bits == 1 ? is_one : frontend::operator|(is_one, frontend::less(one + one, counts));
}

// Bools along `axis`, as U32 words. In a long axis a word takes elements that are far apart, so
// that packing adds whole vectors.
Value packed_bits(Value is_set, int64_t axis) {
  constexpr int64_t kLeastWordsToSpread = 8;
  const Dim words = ceil_div(is_set.shape()[axis], kWordBits);
  const int64_t bit_axis = axis + (words.constant() >= kLeastWordsToSpread ? 0 : 1);
  Shape shape = is_set.shape();
  shape[axis] = words;
  Shape split = shape;
  split.insert(split.begin() + bit_axis, kWordBits);
  const Value padded = reshape(frontend::resized_axis(is_set, axis, words * kWordBits), split);
  const Value places =
      frontend::positions(is_set.graph(), DType::U32, kWordBits, bit_axis, std::ssize(split));
  const Value bits = operation(Op::ShiftLeft, {cast(padded, DType::U32), places});
  return reshape(reduce(Op::ReduceSum, bits, {bit_axis}), shape);
}

// Of each U32, by adding ever wider fields.
Value ones_in(Value words) {
  for (int width = 1; width < kWordBits; width *= 2) {
    const Value mask = scalar_like(words, int64_t{0xFFFFFFFF} / ((int64_t{1} << width) + 1));
    const Value upper = frontend::shift_right(words, width);
    words = operation(Op::And, {words, mask}) + operation(Op::And, {upper, mask});
  }
  return words;
}

class BitProduct {
 public:
  BitProduct(Value product, Value weights, Levels left, Levels right, bool takes_bytes)
      : product_(product),
        x_(product.operand(0)),
        left_(left),
        right_(right),
        b_(folded_whole(right.count(weights))),
        is_conv_(product.op() == Op::Conv),
        // Four products of bits cost more than one of bytes.
        by_bytes_(takes_bytes && left.bits == 2 && right.bits == 2) {
    for (int i = 0; i < left.bits && !by_bytes_; ++i)
      planes_.push_back(packed_bits(bit_of(left.count(x_), i, left.bits), x_.rank() - 1));
  }

  Value lower() const {
    const Value counts = cast(by_bytes_ ? byte_product() : common_bits(), product_.dtype());
    return (counts * left_.step + folded_whole(left_.base * sums_of_b())) * right_.step +
           right_.base * sums_of_x();
  }

 private:
  Sliding sliding() const { return sliding_of(product_.graph(), product_.node()); }

  Value byte_product() const {
    const Value a = cast(cast(left_.count(x_), DType::U8), DType::I32);
    const Value b = cast(folded(cast(b_, DType::I8)), DType::I32);
    return is_conv_ ? conv(a, b, sliding(), 1) : matmul(a, b);
  }

  Value common_bits() const {
    std::vector<Value> terms;
    for (int i = 0; i < left_.bits; ++i) {
      Value left = planes_[i];
      if (is_conv_) left = pad_image(left, sliding(), 0.0);
      left = as_words(left, Words::Bits);
      for (int j = 0; j < right_.bits; ++j) {
        const Value words = packed_bits(bit_of(b_, j, right_.bits), b_.rank() - 2);
        const Value term = multiply(left, folded_whole(cast(words, DType::I32)));
        terms.push_back(i + j == 0 ? term : frontend::shift_left(term, i + j));
      }
    }
    return frontend::fold(Op::Add, terms);
  }

  // A convolution's operand is padded already.
  Value multiply(Value left, Value right) const {
    if (!is_conv_) return matmul(left, right);
    Sliding inside = sliding();
    inside.low = inside.high = Shape(inside.sizes.size());
    return conv(left, right, inside, 1);
  }

  // Over the taps that lie in the image.
  Value sums_of_b() const {
    const Value by_tap = folded_whole(reduce(Op::ReduceSum, b_, {b_.rank() - 2}));
    if (!is_conv_) return by_tap;
    Shape image = x_.shape();
    image.front() = image.back() = 1;
    const Value ones = broadcast(frontend::one_like(x_), image);
    return conv(ones, by_tap, sliding(), 1);
  }

  Value sums_of_x() const {
    const Ints depth{x_.rank() - 1};
    Value by_pixel = reduce(Op::ReduceSum, x_, depth);
    if (!is_float(x_.dtype()) && !by_bytes_) {
      Value ones = ones_in(planes_[0]);
      if (planes_.size() > 1) ones = ones + frontend::shift_left(ones_in(planes_[1]), 1);
      by_pixel = cast(reduce(Op::ReduceSum, ones, depth), x_.dtype()) * left_.step +
                 left_.base * scalar_like(x_, x_.shape().back().constant());
    }
    return is_conv_ ? pool(Op::SumPool, by_pixel, sliding()) : by_pixel;
  }

  Value product_;
  Value x_;
  Levels left_;
  Levels right_;
  Value b_;
  bool is_conv_;
  bool by_bytes_;
  // The words of each bit of a.
  std::vector<Value> planes_;
};

}  // namespace

std::optional<Value> as_bit_product(Value product, bool takes_bytes) {
  // With fewer, packing and the sums cost more than the product saves.
  constexpr int64_t kLeastDepth = 64;
  constexpr int64_t kLeastColumns = 16;
  // Counts stay exact in a float.
  constexpr int64_t kMostDepth = int64_t{1} << 18;
  const Shape& shape = product.operand(1).shape();
  const bool is_conv = product.op() == Op::Conv;
  const Dim depth =
      is_conv ? element_count(std::span(shape).first(shape.size() - 1)) : second_last(shape);
  if ((product.dtype() != DType::F32 && product.dtype() != DType::I32) || !depth.is_constant() ||
      depth.constant() < kLeastDepth || depth.constant() > kMostDepth ||
      second_last(shape).constant() < kWordBits / 2 ||
      typical_length(shape.back()) < kLeastColumns ||
      (is_conv && product.node().integer("groups") != 1)) {
    return std::nullopt;
  }
  const std::optional<Levels> left = levels_of_tensor(product.operand(0));
  if (!left) return std::nullopt;
  const Value weights = folded_whole(product.operand(1));
  const std::optional<Levels> right =
      weights.op() == Op::Constant ? levels_of_columns(weights) : levels_of_tensor(weights);
  if (!right) return std::nullopt;
  return BitProduct(product, weights, *left, *right, takes_bytes).lower();
}

}  // namespace tenon::sdk
