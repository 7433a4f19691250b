// Complex numbers, and Fourier transforms.
#include <numbers>

#include "operators/operators.h"
#include "tenon/sdk/frontend/einsum.h"
#include "tenon/sdk/frontend/formulas.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::torch {
namespace {

Complex with_both_parts(const Complex& z) {
  return {z.real, z.imaginary ? *z.imaginary : broadcast(zero_like(z.real), z.real.shape())};
}

Value as_held(const Complex& given) {
  const Complex z = with_both_parts(given);
  const Shape shape = broadcast_shapes(z.real.shape(), z.imaginary->shape());
  return joined_parts(z.map([&](Value part) { return broadcast(part, shape); }));
}

Complex complex_at(Call& call, Key key) { return call.complex(key, call.math_dtype()); }
Complex conjugate(const Complex& z) { return {z.real, -*with_both_parts(z).imaginary}; }
Value magnitude(const Complex& z) { return hypotenuse(z.real, *with_both_parts(z).imaginary); }

Complex from_polar(Value length, Value angle) {
  return {length * operation(Op::Cos, {angle}), length * operation(Op::Sin, {angle})};
}

Complex multiplied(const Complex& a, const Complex& b) {
  if (!b.imaginary) return a.map([&](Value part) { return part * b.real; });
  return a * b;
}

Value divided(Call& call) {
  const Complex a = complex_at(call, 0);
  const Complex b = complex_at(call, 1);
  const Value length = b.imaginary ? magnitude(b) : b.real;
  const auto shrunk = [&](const Complex& z) {
    return z.map([&](Value part) { return part / length; });
  };
  return as_held(b.imaginary ? shrunk(a) * shrunk(conjugate(b)) : shrunk(a));
}

Value matrix_product(Call& call) {
  const Complex a = with_both_parts(complex_at(call, 0));
  const Complex b = with_both_parts(complex_at(call, 1));
  return as_held({product_of(a.real, b.real) - product_of(*a.imaginary, *b.imaginary),
                  product_of(a.real, *b.imaginary) + product_of(*a.imaginary, b.real)});
}

Value angle_of(Call& call) {
  const Complex z = complex_at(call, 0);
  if (z.imaginary) return atan2(*z.imaginary, z.real);
  return select(is_negative(z.real), scalar_like(z.real, std::numbers::pi),
                select(is_nan(z.real), z.real, zero_like(z.real)));
}

enum Normalization : uint8_t { Unscaled, ByRootOfCount, ByCount };

Complex scaled(const Complex& z, int64_t normalization, const Dim& count) {
  if (normalization == Unscaled) return z;
  const Value number = dim_like(z.real, count);
  return z.map(
      [&](Value part) { return part / (normalization == ByCount ? number : sqrt(number)); });
}

Complex along_axis(const Complex& z, int64_t axis,
                   const std::function<Complex(const Complex&)>& transform) {
  const int64_t last = z.real.rank() - 1;
  return transform(z.map([&](Value part) { return move_axis(part, axis, last); }))
      .map([&](Value part) { return move_axis(part, last, axis); });
}

// Only the last of the axes is one-sided, in the signal's spectrum or in the result.
struct Transform {
  Ints axes;
  // Of the signal, along each of them.
  Shape lengths;
  bool is_inverse = false;
  bool halves = false;
  bool gives_real = false;
  int64_t normalization = Unscaled;
};

Value transformed(Complex z, const Transform& how) {
  if (how.axes.empty()) return as_held(z);
  const auto full = [&](size_t i, bool halves) {
    z = along_axis(z, how.axes[i], [&](const Complex& rows) {
      const Complex sized =
          rows.map([&](Value part) { return resized_axis(part, part.rank() - 1, how.lengths[i]); });
      return fourier_transform(sized, halves ? one_side_of(how.lengths[i]) : how.lengths[i],
                               how.is_inverse);
    });
  };
  const size_t last = how.axes.size() - 1;
  if (!how.gives_real) full(last, how.halves);
  for (size_t i = 0; i < last; ++i) full(i, false);
  if (how.gives_real)
    z = along_axis(z, how.axes[last],
                   [&](const Complex& rows) { return real_signal_of(rows, how.lengths[last]); });
  z = scaled(z, how.normalization, element_count(how.lengths));
  return how.gives_real ? z.real : as_held(z);
}

Value primitive_transform(Call& call) {
  const Complex z = complex_at(call, 0);
  const bool gives_real = call.mentions("c2r");
  Transform how{.axes = resolve_axes(call.integers("dim"), z.real.rank()),
                .is_inverse = !call.flag("forward", !gives_real),
                .halves = call.flag("onesided"),
                .gives_real = gives_real,
                .normalization = call.integer("normalization")};
  how.lengths = permute(z.real.shape(), how.axes);
  if (gives_real && !how.axes.empty()) how.lengths.back() = call.size("last_dim_size");
  return transformed(z, how);
}

// Those of torch.fft, such as irfft2.
Value named_transform(Call& call) {
  const Complex z = complex_at(call, 0);
  const int64_t rank = z.real.rank();
  const Shape given = call.sizes(call.has("n") ? "n" : "s");
  const int64_t count = call.mentions("fftn")   ? (given.empty() ? rank : std::ssize(given))
                        : call.mentions("fft2") ? 2
                                                : 1;
  Transform how{.axes = resolve_axes(
                    call.has("dim") ? call.integers("dim") : axes_from(rank - count, rank), rank),
                .is_inverse = call.mentions("fft_i"),
                .halves = call.mentions("fft_r"),
                .gives_real = call.mentions("fft_ir")};
  require_count("the result's shape", call.result_shape().size(), rank);
  how.lengths = permute(call.result_shape(), how.axes);
  if (how.halves && !how.axes.empty())
    how.lengths.back() =
        given.empty() || given.back() == -1 ? z.real.shape().at(how.axes.back()) : given.back();
  const std::string norm = call.text("norm", "backward");
  how.normalization = norm == "ortho"                          ? ByRootOfCount
                      : how.is_inverse == (norm == "backward") ? ByCount
                                                               : Unscaled;
  return transformed(z, how);
}

Value short_time_transform(Call& call) {
  Value x = call.operand(0, call.math_dtype());
  const int64_t length = call.integer("n_fft");
  require_rank(x, 1);
  x = reshape(x, {element_count(dims_between(x, 0, x.rank() - 1)), last_size(x), 1});
  const std::string mode = call.text("pad_mode", "reflect");
  if (call.flag("center", call.mentions("center"))) {
    const Shape margins{0, length / 2, 0};
    x = mode == "constant" ? pad(x, zero_like(x), margins, margins)
                           : pad_from_itself(x, 1, margins[1], margins[1],
                                             mode == "replicate"  ? "edge"
                                             : mode == "circular" ? "wrap"
                                                                  : mode);
  }
  const Dim width = call.size("win_length", length);
  const Value window =
      call.has("window") ? call.operand("window", x.dtype()) : broadcast(one_like(x), {width});
  const Value frames = squeeze(
      windows(x, {{length}, {call.integer("hop_length", length / 4)}, {1}, {0}, {0}}, 0.0), {3});
  const Value weighted =
      frames * spread_along(require_rank(window, 1), 0, floor_div(length - width, 2), 1, length);
  call.ignore({"return_complex"});
  const Transform how{.axes = {2},
                      .lengths = {length},
                      .halves = call.flag("onesided", true),
                      .normalization = call.flag("normalized") ? ByRootOfCount : Unscaled};
  return transpose(transformed({weighted}, how), {0, 2, 1, 3});
}

}  // namespace

Operators complex_operators() {
  const auto held = [](Call& call) { return call.held(call.argument(0)); };
  return {
      {"view_as_real view_as_complex", held, Operator::View},
      {"real", [](Call& call) { return call.complex(0, call.result_dtype()).real; },
       Operator::View},
      {"imag",
       [](Call& call) { return *with_both_parts(call.complex(0, call.result_dtype())).imaginary; },
       Operator::View},
      {"complex", [](Value real, Value imaginary) { return as_held({real, imaginary}); }},
      {"polar", [](Value length, Value angle) { return as_held(from_polar(length, angle)); }},
      {"angle", angle_of},
      {"conj conj_physical _conj_physical", held, Operator::MayView},
      {"complex::conj complex::_conj complex::conj_physical complex::_conj_physical",
       [](Call& call) { return as_held(conjugate(complex_at(call, 0))); }},
      {"complex::abs", [](Call& call) { return magnitude(complex_at(call, 0)); }},
      {"complex::mul",
       [](Call& call) { return as_held(multiplied(complex_at(call, 0), complex_at(call, 1))); }},
      {"complex::div", divided},
      {"complex::exp",
       [](Call& call) {
         const Complex z = with_both_parts(complex_at(call, 0));
         return as_held(from_polar(exp(z.real), *z.imaginary));
       }},
      {"complex::matmul complex::mm complex::bmm", matrix_product},
      {"_fft_r2c _fft_c2r _fft_c2c", primitive_transform},
      {"fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_fftn "
       "fft_ifftn fft_rfftn fft_irfftn",
       named_transform},
      {"stft", short_time_transform},
  };
}

}  // namespace tenon::torch
