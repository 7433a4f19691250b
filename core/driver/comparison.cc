#include "tenon/driver/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/abi/error.h"

namespace tenon::driver {
namespace {

// Models mask with numbers like -1e9 and the lowest float. As a scale, one would hide every error.
bool is_mask(double value) { return value <= -1e9; }

template <typename T>
double error_between(T expected, T actual, const Tolerance& tolerance) {
  if (expected == actual) return 0;
  if constexpr (ShortFloatElement<T>) {
    return error_between<float>(expected, actual, tolerance);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(expected) && std::isnan(actual)) return 0;
    if (!std::isfinite(expected) || !std::isfinite(actual)) {
      return std::numeric_limits<double>::infinity();
    }
    const double error = std::abs(double{expected} - double{actual});
    return is_mask(expected) && error <= tolerance.relative * -expected ? 0 : error;
  } else {
    return static_cast<double>(static_cast<uint64_t>(std::max(expected, actual)) -
                               static_cast<uint64_t>(std::min(expected, actual)));
  }
}

template <typename T>
double allowed_error(std::span<const T> expected, const Tolerance& tolerance) {
  if constexpr (FloatElement<T>) {
    double largest = 0;
    for (const double element : expected) {
      if (std::isfinite(element) && !is_mask(element))
        largest = std::max(largest, std::abs(element));
    }
    const double rounding = ShortFloatElement<T> ? 4.0 * std::numeric_limits<T>::epsilon() : 0;
    return tolerance.absolute + ((tolerance.relative + rounding) * largest);
  }
  return 0;
}

std::string format_scalar(const Scalar& scalar) {
  if (const double* real = std::get_if<double>(&scalar)) return fmt::format("{:.9g}", *real);
  return fmt::format("{}", std::get<int64_t>(scalar));
}

}  // namespace

Comparison compare(std::string name, const Tensor& expected, const Tensor& actual,
                   const Tolerance& tolerance) {
  if (expected.dtype() != actual.dtype()) {
    bug("'{}' is {}, but the reference is {}", name, to_string(actual.type()),
        to_string(expected.type()));
  }
  Comparison result{.name = std::move(name),
                    .elements = expected.size(),
                    .expected_shape = expected.shape(),
                    .actual_shape = actual.shape()};
  if (expected.shape() != actual.shape()) {
    result.mismatches = std::max<int64_t>(expected.size(), 1);
    result.largest_error = std::numeric_limits<double>::infinity();
    return result;
  }
  if (expected.size() == 0) return result;
  int64_t worst = 0;
  visit_dtype(expected.dtype(), [&]<typename T>(T) {
    result.allowed_error = allowed_error(expected.elements<T>(), tolerance);
    for (int64_t i = 0; i < expected.size(); ++i) {
      const double error =
          error_between(expected.elements<T>()[i], actual.elements<T>()[i], tolerance);
      const double allowed = tolerance.each_alone
                                 ? allowed_error(expected.elements<T>().subspan(i, 1), tolerance)
                                 : result.allowed_error;
      if (tolerance.each_alone && error <= allowed) continue;
      if (error > allowed) ++result.mismatches;
      if (error <= result.largest_error) continue;
      result.largest_error = error;
      worst = i;
    }
  });
  result.index = to_ints(unflatten_index(worst, to_dims(expected.shape())));
  result.expected = expected.at(worst);
  result.actual = actual.at(worst);
  return result;
}

std::string describe_difference(const Comparison& comparison) {
  if (comparison.actual_shape != comparison.expected_shape) {
    return fmt::format("its shape is [{}], but should be [{}]",
                       fmt::join(comparison.actual_shape, ", "),
                       fmt::join(comparison.expected_shape, ", "));
  }
  return fmt::format("{} of {} element{} differ; at [{}] it is {}, but should be {}",
                     comparison.mismatches, comparison.elements,
                     comparison.elements == 1 ? "" : "s", fmt::join(comparison.index, ", "),
                     format_scalar(comparison.actual), format_scalar(comparison.expected));
}

}  // namespace tenon::driver
