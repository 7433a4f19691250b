#include "tenon/verify/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/abi/error.h"

namespace tenon::driver {
namespace {

// Models mask with numbers like -1e9 and the lowest float. As a scale, one would hide every error.
bool is_mask(double value) { return value <= -1e9; }

// How many times the median a sound tensor's terms may be.
constexpr double kMediansToAScale = 8;
// A median of fewer says little.
constexpr int64_t kFewestForAMedian = 8;

template <typename T>
double error_between(T expected, T actual) {
  if (expected == actual) return 0;
  if constexpr (ShortFloatElement<T>) {
    return error_between<float>(expected, actual);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(expected) || !std::isfinite(actual)) {
      return std::numeric_limits<double>::infinity();
    }
    return std::abs(double{expected} - double{actual});
  } else {
    return static_cast<double>(static_cast<uint64_t>(std::max(expected, actual)) -
                               static_cast<uint64_t>(std::min(expected, actual)));
  }
}

// Of the floats from `first` on, `stride` apart, that say something of a scale.
std::vector<double> magnitudes_of(const Tensor& tensor, int64_t first = 0, int64_t stride = 1) {
  std::vector<double> magnitudes;
  for (int64_t i = first; is_float(tensor.dtype()) && i < tensor.size(); i += stride) {
    const double element = std::get<double>(tensor.at(i));
    if (std::isfinite(element) && !is_mask(element) && element != 0) {
      magnitudes.push_back(std::abs(element));
    }
  }
  return magnitudes;
}

double lower_median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Returns the position of the worst element.
template <typename T>
int64_t compare_elements(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                         const Slack& slack, Comparison& result) {
  const double share = tolerance.share(expected.dtype());
  const double widest = slack.empty() ? 0 : widest_error(expected, tolerance);
  int64_t worst = 0;
  std::pair<double, double> worst_excess{-1, 0};
  for (int64_t i = 0; i < expected.size(); ++i) {
    const T want = expected.elements<T>()[i];
    const T got = actual.elements<T>()[i];
    const double error = error_between(want, got);
    double allowed = 0;
    if constexpr (FloatElement<T>) {
      const double value = want;
      if (std::isnan(value) && std::isnan(static_cast<double>(got))) {
        ++result.nans;
        continue;
      }
      const double own = std::isfinite(value) ? share * std::abs(value) : 0;
      allowed = tolerance.absolute + std::max(own, slack.empty() ? 0 : slack[i]);
      if (error <= allowed && error > tolerance.absolute + std::max(own, widest)) {
        ++result.ill_conditioned;
      }
    }
    if (error > allowed) ++result.mismatches;
    const std::pair excess(error == 0 ? 0 : error / allowed, error);
    if (excess <= worst_excess) continue;
    worst_excess = excess;
    worst = i;
    result.error = error;
    result.allowed_error = allowed;
  }
  return worst;
}

std::string format_scalar(const Scalar& scalar) {
  if (const double* real = std::get_if<double>(&scalar)) return fmt::format("{:.9g}", *real);
  return fmt::format("{}", std::get<int64_t>(scalar));
}

}  // namespace

double Tolerance::share(DType dtype) const {
  double roundings = 0;
  visit_dtype(dtype, [&]<typename T>(T) {
    if constexpr (ShortFloatElement<T>) roundings = 4.0 * std::numeric_limits<T>::epsilon();
  });
  return relative + roundings;
}

double widest_error(const Tensor& expected, const Tolerance& tolerance) {
  const std::vector<double> magnitudes = magnitudes_of(expected);
  return magnitudes.empty() ? 0 : tolerance.share(expected.dtype()) * std::ranges::max(magnitudes);
}

Slack typical_slack(const Tensor& expected, const Tolerance& tolerance) {
  if (!is_float(expected.dtype()) || expected.size() == 0) return {};
  const double share = kMediansToAScale * tolerance.share(expected.dtype());
  const double widest = widest_error(expected, tolerance);
  const double overall = lower_median(magnitudes_of(expected));
  const int64_t columns = expected.shape().empty() ? 1 : expected.shape().back();
  Slack slack(expected.size());
  for (int64_t column = 0; column < columns; ++column) {
    std::vector<double> magnitudes = magnitudes_of(expected, column, columns);
    if (std::ssize(magnitudes) < kFewestForAMedian) magnitudes.clear();
    const double median = std::max(overall, lower_median(std::move(magnitudes)));
    for (int64_t i = column; i < expected.size(); i += columns) {
      slack[i] = std::min(share * median, widest);
    }
  }
  return slack;
}

Comparison compare(std::string name, const Tensor& expected, const Tensor& actual,
                   const Tolerance& tolerance, const Slack& slack) {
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
    result.error = std::numeric_limits<double>::infinity();
    return result;
  }
  if (expected.size() == 0) return result;
  int64_t worst = 0;
  visit_dtype(expected.dtype(), [&]<typename T>(T) {
    worst = compare_elements<T>(expected, actual, tolerance, slack, result);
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
