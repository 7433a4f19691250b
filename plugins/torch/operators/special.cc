// The functions of torch.special.
#include <numbers>

#include "operators/operators.h"
#include "special_functions.h"
#include "tenon/sdk/frontend/control.h"

namespace tenon::torch {
namespace {

// It is zero where x is, unless y is NaN.
Value times_logarithm(Value x, Value y, Value logarithm) {
  return select(is_zero(x) & !is_nan(y), zero_like(x), x * logarithm);
}

Value sine_over_angle(Value angle) {
  return select(is_zero(angle), one_like(angle), operation(Op::Sin, {angle}) / angle);
}

Value polygamma(Call& call) {
  const bool is_in_place = call.is_tensor(0);
  const Value x = call.operand(is_in_place ? 0 : 1, DType::F64);
  const auto order = static_cast<double>(call.integer("n"));
  if (order == 0) return digamma(x);
  return zeta(scalar_like(x, order + 1), x) * (std::tgamma(order + 1) * std::pow(-1, order + 1));
}

template <int order>
Value bessel_i(Value x) {
  // In two halves, each of which is finite wherever the result is.
  const Value growth = exp(abs(cast(x, DType::F64)) * 0.5);
  return scaled_bessel_i(x, order) * growth * growth;
}

template <int order>
Value bessel_k(Value x) {
  return scaled_bessel_k(x, order) * exp(-cast(x, DType::F64));
}

// A family with p[0] = 1, in which `next` gives p[k + 1] from k, p[k] and p[k - 1]. A negative
// degree gives 0.
Value by_recurrence(Call& call, Value first,
                    const std::function<Value(Value, Value, Value)>& next) {
  const Shape shape = call.result_shape();
  const Value degree = broadcast(call.operand(1, DType::I64), shape);
  if (element_count(shape) == 0) return broadcast(zero_like(first), shape);
  const Value most =
      maximum(reduce(Op::ReduceMax, flatten_from(degree, 0), {0}), one_like(degree)) + -1.0;
  const Dim count =
      call.known().run_time_dims().read(call.node().name, most, {0, kMaxOpenSize}, kTypicalSize);
  const auto pass = [&](const Dim& index, const Results& last) {
    const Value proceeds = less(dim_like(degree, index + 1), degree);
    return LoopPass{
        {select(proceeds, next(dim_like(first, index + 1), last[0], last[1]), last[0]), last[0]}};
  };
  const Value reached =
      repeat(
          call.graph(),
          {.count = count, .initial = {broadcast(first, shape), broadcast(one_like(first), shape)}},
          pass)
          .last[0];
  return select(less(zero_like(degree), degree), reached, cast(is_zero(degree), first.dtype()));
}

Value chebyshev(Call& call) {
  Value x = call.operand(0, DType::F64);
  if (call.mentions("shifted")) x = x * 2.0 + -1.0;
  const double offset = call.mentions("polynomial_v") ? -1 : call.mentions("polynomial_w") ? 1 : 0;
  const Value first = call.mentions("polynomial_t") ? x : x * 2.0 + offset;
  return by_recurrence(call, first,
                       [&](Value, Value own, Value before) { return x * own * 2.0 - before; });
}

Value hermite(Call& call) {
  const Value x = call.operand(0, DType::F64);
  const double factor = call.mentions("polynomial_he") ? 1 : 2;
  return by_recurrence(call, x * factor, [&](Value k, Value own, Value before) {
    return (x * own - k * before) * factor;
  });
}

Value laguerre(Call& call) {
  const Value x = call.operand(0, DType::F64);
  return by_recurrence(call, -x + 1.0, [&](Value k, Value own, Value before) {
    return ((k * 2.0 + 1.0 - x) * own - k * before) / (k + 1.0);
  });
}

Value legendre(Call& call) {
  const Value x = call.operand(0, DType::F64);
  return by_recurrence(call, x, [&](Value k, Value own, Value before) {
    return ((k * 2.0 + 1.0) * x * own - k * before) / (k + 1.0);
  });
}

}  // namespace

Operators special_operators() {
  return {
      {"erf special_erf", [](Value x) { return operation(Op::Erf, {x}); }},
      {"erfc special_erfc", [](Value x) { return erfc(x); }},
      {"special_erfcx", scaled_erfc},
      {"erfinv special_erfinv", inverse_erf},
      {"special_ndtri", normal_quantile},
      {"special_log_ndtr", log_normal_distribution},
      {"lgamma special_gammaln", log_gamma},
      {"digamma special_digamma special_psi", digamma},
      {"polygamma special_polygamma", polygamma},
      {"special_zeta", zeta},
      {"i0 special_i0 special_modified_bessel_i0", bessel_i<0>},
      {"special_i1 special_modified_bessel_i1", bessel_i<1>},
      {"special_i0e", [](Value x) { return scaled_bessel_i(x, 0); }},
      {"special_i1e", [](Value x) { return scaled_bessel_i(x, 1); }},
      {"special_modified_bessel_k0", bessel_k<0>},
      {"special_modified_bessel_k1", bessel_k<1>},
      {"special_scaled_modified_bessel_k0", [](Value x) { return scaled_bessel_k(x, 0); }},
      {"special_scaled_modified_bessel_k1", [](Value x) { return scaled_bessel_k(x, 1); }},
      {"sinc special_sinc", [](Value x) { return sine_over_angle(x * std::numbers::pi); }},
      {"special_spherical_bessel_j0",
       [](Value x) {
         return select(equal(abs(x), infinity_like(x)), zero_like(x), sine_over_angle(x));
       }},
      {"xlogy special_xlogy", [](Value x, Value y) { return times_logarithm(x, y, log(y)); }},
      {"special_xlog1py", [](Value x, Value y) { return times_logarithm(x, y, log1p(y)); }},
      {"special_chebyshev_polynomial_t special_chebyshev_polynomial_u "
       "special_chebyshev_polynomial_v "
       "special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_t "
       "special_shifted_chebyshev_polynomial_u special_shifted_chebyshev_polynomial_v "
       "special_shifted_chebyshev_polynomial_w",
       chebyshev},
      {"special_hermite_polynomial_h special_hermite_polynomial_he", hermite},
      {"special_laguerre_polynomial_l", laguerre},
      {"special_legendre_polynomial_p", legendre},
  };
}

}  // namespace tenon::torch
