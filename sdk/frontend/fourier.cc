#include "tenon/sdk/frontend/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// Up to this length, one product with a table is faster than splitting.
constexpr int64_t kLongestDirect = 512;
constexpr int64_t kLargestRadix = 64;
constexpr int64_t kLongestTransform = int64_t{1} << 22;

// `multiply` is the product of two real tensors, and `b` has both its parts.
Complex complex_product(const Complex& a, const Complex& b, Value (*multiply)(Value, Value)) {
  const Value real = multiply(a.real, b.real);
  const Value imaginary = multiply(a.real, b.imaginary.value());
  if (!a.imaginary) return {real, imaginary};
  return {real - multiply(*a.imaginary, b.imaginary.value()),
          imaginary + multiply(*a.imaginary, b.real)};
}

// exp(-2 pi i * row * column / period), or its conjugate, rounded once from float64.
Complex roots_of_unity(Value like, int64_t rows, int64_t columns, int64_t period, bool inverse) {
  const double step = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(period);
  std::vector<Scalar> cosines;
  std::vector<Scalar> sines;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const double angle = step * static_cast<double>((i / columns) * (i % columns) % period);
    cosines.emplace_back(std::cos(angle));
    sines.emplace_back(std::sin(angle));
  }
  return {like.graph().add_constant(Tensor::of(like.dtype(), {rows, columns}, cosines)),
          like.graph().add_constant(Tensor::of(like.dtype(), {rows, columns}, sines))};
}

Complex first_columns(const Complex& x, const Dim& count) {
  return x.map([&](Value part) { return slice_axis(part, 1, 0, count); });
}

Complex transform_rows(const Complex& x, const Dim& bins, bool inverse);

// Cooley and Tukey's: transforms of length `radix` down the columns of each signal laid out as a
// matrix, a twist, and shorter transforms along its rows.
Complex transform_in_parts(const Complex& x, int64_t radix, bool inverse) {
  const Dim rows = x.real.shape()[0];
  const int64_t length = x.real.shape()[1].constant();
  const int64_t rest = length / radix;
  const auto swapped = [&](const Complex& y, int64_t outer, int64_t inner, const Shape& shape) {
    return y.map([&](Value part) {
      return reshape(transpose_matrix(reshape(part, {rows, outer, inner})), shape);
    });
  };
  Complex y = transform_rows(swapped(x, radix, rest, {rows * rest, radix}), radix, inverse);
  y = y.map([&](Value part) { return reshape(part, {rows, rest, radix}); }) *
      roots_of_unity(x.real, rest, radix, length, inverse);
  y = transform_rows(swapped(y, rest, radix, {rows * radix, rest}), rest, inverse);
  return swapped(y, radix, rest, {rows, length});
}

// Bluestein's: a transform of any length is a convolution with a chirp, which transforms of a fixed
// power of two can do.
Complex transform_by_chirp(const Complex& x, bool inverse) {
  const Dim length = x.real.shape()[1];
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length.bounds().max));
  const auto chirp = [&](Value n, bool rising) {
    const Value turns = operation(Op::Rem, {n * n, dim_like(n, length * 2)});
    const Value angle = cast(turns, x.real.dtype()) / dim_like(x.real, max(length, 1)) *
                        (rising ? std::numbers::pi : -std::numbers::pi);
    return Complex{operation(Op::Cos, {angle}), operation(Op::Sin, {angle})};
  };
  const Complex twist = chirp(positions(x.real.graph(), DType::I64, length), inverse);
  const Complex padded = (x * twist).map([&](Value part) { return resized_axis(part, 1, size); });
  const Value place = positions(x.real.graph(), DType::I64, size, 1, 2);
  const Complex filter = chirp(minimum(place, dim_like(place, size) - place), !inverse);
  const Complex spectrum = transform_rows(padded, size, false);
  const Complex convolved =
      transform_rows(spectrum * transform_rows(filter, size, false), size, true);
  return (first_columns(convolved, length) * twist).map([&](Value part) {
    return part * (1 / static_cast<double>(size));
  });
}

Complex transform_rows(const Complex& x, const Dim& bins, bool inverse) {
  if (const Dim& size = x.real.shape()[1]; size.is_constant()) {
    const int64_t length = size.constant();
    if (length <= kLongestDirect) {
      return complex_product(x, roots_of_unity(x.real, length, bins.constant(), length, inverse),
                             matmul);
    }
    for (int64_t radix = kLargestRadix; radix > 1; --radix) {
      if (length % radix == 0) return first_columns(transform_in_parts(x, radix, inverse), bins);
    }
  }
  return first_columns(transform_by_chirp(x, inverse), bins);
}

}  // namespace

Complex fourier_transform(const Complex& x, const Dim& bins, bool inverse) {
  const Shape outer = dims_between(x.real, 0, x.real.rank() - 1);
  const Dim length = x.real.shape().back();
  if (length.is_open()) {
    const std::string name = length.symbols()[0].name;
    fail("the transform's length is {}, and needs a bound; add --dim {}", to_string(length),
         shell_word(name + "=MIN..MAX"));
  }
  if (length.bounds().max < 1 || length.bounds().max > kLongestTransform) {
    fail("the transform's length must be from 1 to {}, not {}", kLongestTransform,
         to_string(length));
  }
  const Complex rows =
      x.map([&](Value part) { return reshape(part, {element_count(outer), length}); });
  return transform_rows(rows, bins, inverse).map([&](Value part) {
    return reshape(part, outer + Shape{bins});
  });
}

Complex operator*(const Complex& a, const Complex& b) {
  return complex_product(a, b, [](Value x, Value y) { return x * y; });
}

Complex complex_parts(Value x) {
  const int64_t last = x.rank() - 1;
  const auto part = [&](int64_t index) { return row_at(x, last, index); };
  const int64_t parts = x.shape()[last].constant();
  if (parts == 1) return {part(0)};
  if (parts != 2) fail("the last axis of {} must have size 1 or 2", to_string(x.type()));
  return {part(0), part(1)};
}

Value joined_parts(const Complex& x) {
  const int64_t last = x.real.rank();
  const Complex parts = x.map([&](Value part) { return unsqueeze(part, {last}); });
  return parts.imaginary ? concat({parts.real, *parts.imaginary}, last) : parts.real;
}

Dim one_side_of(const Dim& length) { return floor_div(length, 2) + 1; }

// Every frequency between the first and the middle one stands for its mirror image too.
Complex real_signal_of(const Complex& half, const Dim& length) {
  const int64_t last = half.real.rank() - 1;
  const Value twice = positions(half.real.graph(), DType::I64, length) * 2.0;
  const Value is_mirrored = less(zero_like(twice), twice) & less(twice, dim_like(twice, length));
  const Complex whole = half.map([&](Value part) {
    part = resized_axis(resized_axis(part, last, one_side_of(length)), last, length);
    return select(is_mirrored, part * 2.0, part);
  });
  return {fourier_transform(whole, length, true).real};
}

}  // namespace tenon::frontend
