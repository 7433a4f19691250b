// C++ over function.h, for both sides of a call.
#pragma once

#include <exception>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/abi/function.h"

namespace tenon::abi {

// A TenonValue, with whatever keeps it alive. Reading it as the wrong kind is an error.
class Value {
 public:
  Value() = default;
  Value(TenonValue raw, std::shared_ptr<const void> owner) : raw_(raw), owner_(std::move(owner)) {}

  static Value integer(int64_t value) {
    return {{.kind = TENON_VALUE_INTEGER, .as = {.integer = value}}, nullptr};
  }
  static Value real(double value) {
    return {{.kind = TENON_VALUE_REAL, .as = {.real = value}}, nullptr};
  }
  static Value pointer(const void* value) {
    return {{.kind = TENON_VALUE_POINTER, .as = {.pointer = value}}, nullptr};
  }
  static Value bytes(const void* data, size_t size, std::shared_ptr<const void> owner) {
    return {{TENON_VALUE_BYTES, size, {.bytes = static_cast<const char*>(data)}}, std::move(owner)};
  }
  static Value text(std::string value) {
    auto owner = std::make_shared<const std::string>(std::move(value));
    return bytes(owner->data(), owner->size(), owner);
  }
  static Value list(std::vector<Value> items) {
    auto owner = std::make_shared<std::pair<std::vector<TenonValue>, std::vector<Value>>>();
    for (const Value& item : items) owner->first.push_back(item.raw_);
    owner->second = std::move(items);
    return {{TENON_VALUE_LIST, owner->first.size(), {.items = owner->first.data()}}, owner};
  }

  bool is_none() const { return raw_.kind == TENON_VALUE_NONE; }
  int64_t as_integer() const { return expect(TENON_VALUE_INTEGER, "an integer").as.integer; }
  const void* as_pointer() const { return expect(TENON_VALUE_POINTER, "a pointer").as.pointer; }
  std::string_view as_bytes() const {
    return {expect(TENON_VALUE_BYTES, "bytes").as.bytes, raw_.size};
  }

  size_t size() const { return expect(TENON_VALUE_LIST, "a list").size; }
  Value operator[](size_t index) const {
    if (index >= size()) fail("expected a list of at least {} values, got {}", index + 1, size());
    return {raw_.as.items[index], owner_};
  }

  const TenonValue& raw() const { return raw_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  const TenonValue& expect(int32_t kind, const char* name) const {
    if (raw_.kind != kind) fail("expected {}, got a value of kind {}", name, raw_.kind);
    return raw_;
  }

  TenonValue raw_{};
  std::shared_ptr<const void> owner_;
};

inline void release(TenonResult& result) {
  if (result.release != nullptr) result.release(result.owner);
  result = {};
}

inline void set_result(TenonResult* result, Value value) {
  auto* owner = new Value(std::move(value));
  *result = {owner->raw(), owner, [](void* held) { delete static_cast<Value*>(held); }};
}

// Callee's side: runs `body`, and returns what it throws as a status and a message. It allocates
// only on failure.
template <typename Body>
TenonStatus guard(TenonResult* error, const Body& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (const Error& thrown) {
    set_result(error, Value::text(thrown.what()));
    return thrown.status();
  } catch (const std::bad_alloc&) {
    static constexpr std::string_view kMessage = "out of memory";
    *error = {Value::bytes(kMessage.data(), kMessage.size(), nullptr).raw()};
    return TENON_FAILED;
  } catch (const std::exception& thrown) {
    set_result(error, Value::text(thrown.what()));
    return TENON_BUG;
  }
}

// Caller's side: runs `body(TenonResult*)`, which returns a status, and throws a failure as an
// Error. The caller must release the result. It allocates only on failure.
template <typename Body>
TenonResult check(const Body& body) {
  TenonResult result{};
  const TenonStatus status = body(&result);
  if (status == TENON_OK) return result;
  const std::string message(result.value.kind == TENON_VALUE_BYTES
                                ? Value(result.value, nullptr).as_bytes()
                                : "a function failed without a message");
  release(result);
  throw Error(status, message);
}

// Takes over a result, and keeps `borrowed_from` for as long.
inline Value adopt(TenonResult result, Value borrowed_from = {}) {
  auto deleter = [kept = std::move(borrowed_from)](TenonResult* held) {
    release(*held);
    delete held;
  };
  return {result.value, std::shared_ptr<TenonResult>(new TenonResult(result), std::move(deleter))};
}

// Calls a C function whose last argument is the result.
template <typename Function, typename... Args>
Value invoke(Function* function, Args... args) {
  return adopt(check([&](TenonResult* result) { return function(args..., result); }));
}

// The same for one that gives no value. It allocates only on failure.
template <typename Function, typename... Args>
void perform(Function* function, Args... args) {
  TenonResult result = check([&](TenonResult* error) { return function(args..., error); });
  release(result);
}

// Calls `function(arguments, count, result)`.
template <typename Function>
Value call(const Function& function, std::vector<Value> arguments) {
  const Value list = Value::list(std::move(arguments));
  return adopt(check([&](TenonResult* result) {
                 return function(list.raw().as.items, list.size(), result);
               }),
               list);
}

}  // namespace tenon::abi

// Defines a hook. The body that follows reads the list `arguments` and returns an abi::Value.
#define TENON_HOOK(symbol)                                                                  \
  static ::tenon::abi::Value symbol##_body(const ::tenon::abi::Value& arguments);           \
  TENON_EXPORT TenonStatus symbol(void*, const TenonValue* items, size_t count,             \
                                  TenonResult* result) {                                    \
    return ::tenon::abi::guard(result, [&] {                                                \
      const ::tenon::abi::Value list({TENON_VALUE_LIST, count, {.items = items}}, nullptr); \
      ::tenon::abi::set_result(result, symbol##_body(list));                                \
    });                                                                                     \
  }                                                                                         \
  static ::tenon::abi::Value symbol##_body([[maybe_unused]] const ::tenon::abi::Value& arguments)
