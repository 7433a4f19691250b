#include "special_functions.h"

#include <array>
#include <cmath>
#include <numbers>

#include "operators/operators.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

using std::numbers::pi;

// B2, B4 and so on.
constexpr std::array kBernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6};
// From here on, the series with those numbers have double precision.
constexpr int kAsymptotic = 10;

Value is_below(Value x, double limit) { return less(x, scalar_like(x, limit)); }
Value is_whole(Value x) { return equal(x, floor(x)); }

// The coefficients start with that of the constant term.
Value polynomial(Value x, const std::vector<double>& coefficients) {
  Value sum = scalar_like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

// For x >= 0: the midpoint rule on the integral of exp(-t^2) / (t^2 + x^2), with the term of its
// poles. The error is exp(-(pi / step)^2).
Value scaled_erfc_of_positive(Value x) {
  const double step = x.dtype() == DType::F64 ? 0.5 : 0.7;
  const Value larger = maximum(x, one_like(x));
  const Value ratio = minimum(x, one_like(x));
  std::vector<Value> terms;
  for (int k = 0; (k + 0.5) * step < pi / step; ++k) {
    const double t = (k + 0.5) * step;
    terms.push_back(scalar_like(x, 2 * step / pi * std::exp(-t * t)) /
                    (scalar_like(x, t * t) / larger + x * ratio));
  }
  const Value poles = exp(x * x) * 2.0 / (exp(x * (2 * pi / step)) + 1.0);
  return fold(Op::Add, terms) * ratio + select(is_below(x, pi / step), poles, zero_like(x));
}

// The x >= 0 with erf(x) = y and erfc(x) = rest, of which the smaller is exact. Newton's method
// starts from Winitzki's approximation.
Value inverse_erf_of_positive(Value y, Value rest) {
  constexpr double kShape = 0.147;
  const Value is_central = is_below(y, 0.5);
  const Value logarithm = select(is_central, log1p(-(y * y)), log(rest * (y + 1.0)));
  const Value middle = logarithm * 0.5 + 2 / (pi * kShape);
  const Value estimate = sqrt(sqrt(middle * middle - logarithm * (1 / kShape)) - middle);
  const double slope = std::sqrt(pi) / 2;
  Value x = select(is_below(y, 0.1), y * slope, estimate);
  for (int steps = y.dtype() == DType::F64 ? 4 : 2; steps > 0; --steps) {
    const Value scaled = scaled_erfc_of_positive(x);
    x = x + select(is_central, (y - operation(Op::Erf, {x})) * exp(x * x),
                   (log(scaled) - x * x - log(rest)) * scaled) *
                slope;
  }
  return select(is_zero(rest), infinity_like(x), x);
}

// The sum of B(2k) * weight(2k) * x^(1 - 2k).
Value bernoulli_series(Value x, const std::function<double(double)>& weight) {
  std::vector<double> coefficients;
  for (const double number : kBernoulli)
    coefficients.push_back(number * weight(2.0 * static_cast<double>(coefficients.size() + 1)));
  return polynomial(reciprocal(x * x), coefficients) / x;
}

// An angle of which the sine and the tangent have the sizes of those of pi * x.
Value reduced_angle(Value x) { return (x - operation(Op::Round, {x})) * pi; }

}  // namespace

Value scaled_erfc(Value x) {
  const Value own = scaled_erfc_of_positive(abs(x));
  return select(is_negative(x), exp(x * x) * 2.0 - own, own);
}

Value erfc(Value x) {
  const Value own = scaled_erfc_of_positive(abs(x)) * exp(-(x * x));
  return select(is_negative(x), -own + 2.0, own);
}

Value inverse_erf(Value y) {
  return with_sign_of(y, inverse_erf_of_positive(abs(y), -abs(y) + 1.0));
}

Value normal_quantile(Value p) {
  const Value y = p * 2.0 + -1.0;
  return with_sign_of(y, inverse_erf_of_positive(abs(y), minimum(p, -p + 1.0) * 2.0)) *
         std::numbers::sqrt2;
}

Value log_normal_distribution(Value x) {
  const Value t = abs(x) * (1 / std::numbers::sqrt2);
  const Value half = scaled_erfc_of_positive(t) * 0.5;
  return select(is_negative(x), log(half) - t * t, log1p(-half * exp(-(t * t))));
}

// By Stirling's series, after the reflection of negative numbers and a shift of small ones.
Value log_gamma(Value x) {
  x = cast(x, DType::F64);
  const Value positive = select(is_negative(x), -x + 1.0, x);
  const Value is_small = is_below(positive, kAsymptotic);
  Value product = positive;
  for (int k = 1; k < kAsymptotic; ++k) product = product * (positive + k);
  const Value z = select(is_small, positive + kAsymptotic, positive);
  const Value series = (z + -0.5) * log(z) - z + std::log(2 * pi) / 2 +
                       bernoulli_series(z, [](double n) { return 1 / (n * (n - 1)); });
  const Value own = select(is_small, series - log(product), series);
  const Value reflected =
      log(scalar_like(x, pi) / abs(operation(Op::Sin, {reduced_angle(x)}))) - own;
  const Value is_root = equal(x, one_like(x)) | equal(x, scalar_like(x, 2.0));
  return select(equal(abs(x), infinity_like(x)), infinity_like(x),
                select(is_negative(x), reflected, select(is_root, zero_like(x), own)));
}

Value digamma(Value x) {
  x = cast(x, DType::F64);
  const Value positive = select(is_negative(x), -x + 1.0, x);
  const Value z = positive + kAsymptotic;
  Value own = log(z) - (bernoulli_series(z, [](double n) { return 1 / n; }) + 0.5) / z;
  for (int k = 0; k < kAsymptotic; ++k) own = own - reciprocal(k == 0 ? positive : positive + k);
  const Value reflected =
      select(is_whole(x), nan_like(x), own - scalar_like(x, pi) / tan(reduced_angle(x)));
  return select(is_negative(x), reflected, own);
}

// By the formula of Euler and Maclaurin. Of the terms with a negative base, only those nearest to
// zero are added one by one.
Value zeta(Value s, Value q) {
  s = cast(s, DType::F64);
  q = cast(q, DType::F64);
  const auto from_positive = [&](Value start) {
    const Value z = start + kAsymptotic;
    const Value first_left_out = pow(z, -s);
    Value sum = first_left_out * (z / (s + -1.0) + 0.5);
    Value term = first_left_out * s / z * 0.5;
    for (size_t k = 0; k < kBernoulli.size(); ++k) {
      const double n = 2.0 * static_cast<double>(k + 1);
      sum = sum + term * kBernoulli[k];
      term = term * (s + (n - 1)) * (s + n) / (z * z * ((n + 1) * (n + 2)));
    }
    for (int k = kAsymptotic; k-- > 0;) sum = sum + pow(start + k, -s);
    return sum;
  };
  const Value fraction = q - floor(q);
  const Value of_negatives =
      (from_positive(-fraction + 1.0) - from_positive(-q + 1.0)) * pow(-one_like(s), s);
  const Value is_positive = less(zero_like(q), q);
  const Value own = from_positive(select(is_positive, q, fraction));
  const Value beyond =
      select(is_whole(q), infinity_like(q), select(is_whole(s), own + of_negatives, nan_like(q)));
  return select(equal(s, one_like(s)), infinity_like(s),
                select(is_below(s, 1), nan_like(s), select(is_positive, own, beyond)));
}

// By the power series, and for large numbers by Hankel's expansion.
Value scaled_bessel_i(Value x, int order) {
  constexpr double kLarge = 20;
  constexpr int kPowerTerms = 40;
  constexpr int kHankelTerms = 24;
  x = cast(x, DType::F64);
  const Value size = abs(x);
  std::vector<double> powers{1};
  for (int k = 1; k < kPowerTerms; ++k) powers.push_back(powers.back() / (4.0 * k * (k + order)));
  std::vector<double> hankel{1};
  for (int k = 1; k < kHankelTerms; ++k)
    hankel.push_back(hankel.back() * (((2 * k - 1) * (2 * k - 1)) - (4 * order)) / (8.0 * k));
  const Value near =
      polynomial(x * x, powers) * exp(-size) * (order == 0 ? one_like(x) : size * 0.5);
  const Value own = select(is_below(size, kLarge), near,
                           polynomial(reciprocal(size), hankel) / sqrt(size * (2 * pi)));
  return order == 0 ? own : with_sign_of(x, own);
}

// The midpoint rule on the integral of exp(x - x * cosh(t)) * cosh(order * t), as far as it counts.
Value scaled_bessel_k(Value x, int order) {
  constexpr int64_t kPoints = 256;
  constexpr double kNegligibleExponent = 45;
  const Value given = cast(x, DType::F64);
  x = unsqueeze(given, {given.rank()});
  const Value step = asinh(sqrt(scalar_like(x, kNegligibleExponent / 2) / x)) * (2.0 / kPoints);
  const Value t = (positions(x.graph(), DType::F64, kPoints) + 0.5) * step;
  const Value excess = square(sinh(t * 0.5)) * 2.0;
  const Value terms = exp(-x * excess) * (order == 0 ? one_like(x) : excess + 1.0);
  const Value integral =
      reshape(reduce(Op::ReduceSum, terms * step, {given.rank()}), given.shape());
  return select(is_zero(given), infinity_like(given), integral);
}

}  // namespace tenon::torch
