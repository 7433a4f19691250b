#include "tenon/serve/array.h"

#include <algorithm>
#include <new>

namespace tenon::serve {
namespace {

constexpr size_t kCacheLine = 64;

Array decode_array(const Value& item) {
  const int64_t dtype = item[1].as_integer();
  if (dtype < 0 || dtype >= std::ssize(kDTypes)) fail("an array has the unknown type {}", dtype);
  Array array{std::string(item[0].as_bytes()), static_cast<DType>(dtype), {}, item[3]};
  for (const Value& size : items_of(item[2])) array.shape.push_back(size.as_integer());
  const std::string_view bytes = array.bytes.as_bytes();
  if (bytes.size() != array.byte_count()) fail("an array's bytes do not fit its shape");
  if (!bytes.empty() && reinterpret_cast<uintptr_t>(bytes.data()) % kCacheLine == 0) return array;
  Array aligned = Array::allocate(array.name, array.dtype, array.shape);
  std::ranges::copy(bytes, aligned.data());
  return aligned;
}

}  // namespace

Array Array::allocate(std::string name, DType dtype, std::vector<int64_t> shape) {
  static constexpr std::align_val_t kAlignment{kCacheLine};
  Array array{std::move(name), dtype, std::move(shape)};
  const size_t count = array.byte_count();
  const std::shared_ptr<void> memory(::operator new(count, kAlignment),
                                     [](void* held) { ::operator delete(held, kAlignment); });
  array.bytes = Value::bytes(memory.get(), count, memory);
  return array;
}

size_t Array::byte_count() const {
  int64_t count = std::ranges::count(shape, 0) == 0 ? size_of(dtype) : 0;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      fail("the array '{}' has an impossible shape", name);
    }
  }
  return count;
}

Value encode_arrays(const Arrays& arrays) {
  std::vector<Value> items;
  for (const Array& array : arrays) {
    std::vector<Value> shape;
    for (const int64_t size : array.shape) shape.push_back(Value::integer(size));
    items.push_back(
        Value::list({text(array.name), Value::integer(static_cast<int64_t>(array.dtype)),
                     Value::list(std::move(shape)), array.bytes}));
  }
  return Value::list(std::move(items));
}

Arrays decode_arrays(const Value& list) {
  Arrays arrays;
  for (const Value& item : items_of(list)) arrays.push_back(decode_array(item));
  return arrays;
}

}  // namespace tenon::serve
