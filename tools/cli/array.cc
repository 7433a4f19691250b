#include "array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <new>

#include "tenon/abi/error.h"

namespace tenon::cli {
namespace {

// A cache line, so that no vector access of a kernel straddles two.
constexpr std::align_val_t kAlignment{64};

}  // namespace

Array::Array(DType dtype, std::vector<int64_t> shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      byte_count_(byte_count(dtype, shape_)),
      data_(static_cast<std::byte*>(::operator new(byte_count_, kAlignment)),
            [](std::byte* data) { ::operator delete(data, kAlignment); }) {}

Array Array::of_texts(std::vector<int64_t> shape, const std::vector<std::string>& texts) {
  std::vector<std::u32string> points;
  int64_t width = 1;
  for (const std::string& text : texts) {
    points.push_back(std::filesystem::path(std::u8string(text.begin(), text.end())).u32string());
    width = std::max(width, std::ssize(points.back()));
  }
  shape.push_back(width);
  Array array(DType::U32, std::move(shape));
  array.holds_texts_ = true;
  auto next = array.elements<uint32_t>().begin();
  for (std::u32string& text : points) {
    text.resize(width);
    next = std::ranges::copy(text, next).out;
  }
  return array;
}

Array::Array(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      byte_count_(byte_count(dtype, shape_)),
      data_(std::move(data)) {}

int64_t byte_count(DType dtype, std::span<const int64_t> shape) {
  int64_t count = size_of(dtype);
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape [{}] has a negative size", fmt::join(shape, ", "));
    if (__builtin_mul_overflow(count, size, &count)) {
      fail("the shape [{}] is too large", fmt::join(shape, ", "));
    }
  }
  return count;
}

}  // namespace tenon::cli
