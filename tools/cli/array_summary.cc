#include "array_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <optional>

#include "tenon/abi/visit_dtype.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

// Enough to show ten class scores whole.
constexpr size_t kMostShown = 10;
constexpr size_t kShownAtEachEnd = 3;

template <typename T>
std::string format_element(const T& element) {
  if constexpr (FloatElement<T>) {
    return fmt::format("{:.6g}", static_cast<double>(element));
  } else {
    return fmt::format("{}", element);
  }
}

template <typename T>
std::string list_elements(std::span<const T> elements) {
  if (elements.size() > kMostShown) {
    return list_elements(elements.first(kShownAtEachEnd)) + ", ..., " +
           list_elements(elements.last(kShownAtEachEnd));
  }
  std::string text;
  for (const T& element : elements) text += (text.empty() ? "" : ", ") + format_element(element);
  return text;
}

std::string format_index(size_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = static_cast<int64_t>(position % shape[axis]);
  }
  return fmt::format("[{}]", fmt::join(index, ", "));
}

template <typename T>
std::string statistics(std::span<const T> elements, const std::vector<int64_t>& shape) {
  std::optional<size_t> least;
  std::optional<size_t> greatest;
  double sum = 0;
  size_t nans = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (std::isnan(static_cast<double>(elements[i]))) {
      ++nans;
      continue;
    }
    if (!least || elements[i] < elements[*least]) least = i;
    if (!greatest || elements[i] > elements[*greatest]) greatest = i;
    sum += static_cast<double>(elements[i]);
  }
  if (!least) return "all NaN";
  return fmt::format("min {}, max {} at {}, mean {:.6g}{}", format_element(elements[*least]),
                     format_element(elements[*greatest]), format_index(*greatest, shape),
                     sum / static_cast<double>(elements.size() - nans),
                     nans == 0 ? "" : fmt::format(", leaving out {}", format_count(nans, "NaN")));
}

}  // namespace

std::string describe_type(const Array& array) {
  return fmt::format("{} [{}]", info(array.dtype()).numpy_name, fmt::join(array.shape(), ", "));
}

void print_texts(const NamedArray& named, const std::vector<std::string>& texts) {
  print_line(fmt::format("{}: string [{}]", named.name, fmt::join(named.array.shape(), ", ")));
  if (!texts.empty()) print_line("  " + list_elements(std::span(texts)));
}

void print_summary(const NamedArray& named) {
  const Array& array = named.array;
  print_line(fmt::format("{}: {}", named.name, describe_type(array)));
  visit_dtype(array.dtype(), [&]<typename T>(T) {
    const std::span<const T> elements = array.elements<T>();
    if (!elements.empty()) print_line("  " + list_elements(elements));
    if (elements.size() > 1) print_line("  " + statistics(elements, array.shape()));
  });
}

}  // namespace tenon::cli
