#include "objc.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

namespace tenon::emulator {
namespace {

struct StringClass : Object {
  uintptr_t receive(Message& message) override {
    if (message.selector != "stringWithUTF8String:") return Object::receive(message);
    return autoreleased(std::make_shared<String>(message.next<const char*>()));
  }
};

struct ErrorObject : Object {
  explicit ErrorObject(std::string description) : description(std::move(description)) {}
  uintptr_t receive(Message& message) override {
    if (message.selector != "localizedDescription") return Object::receive(message);
    return autoreleased(std::make_shared<String>(description));
  }
  std::string description;
};

struct Array : Object {
  explicit Array(std::vector<Id> elements) : elements(std::move(elements)) {}
  uintptr_t receive(Message& message) override {
    if (message.selector == "count") return elements.size();
    if (message.selector != "objectAtIndex:") return Object::receive(message);
    const size_t index = message.next();
    require(index < elements.size(), Status::InvalidValue, "index {} is out of bounds", index);
    return elements[index];
  }
  std::vector<Id> elements;
};

struct Runtime {
  struct Counted {
    std::shared_ptr<Object> object;
    int references = 1;
  };

  ~Runtime() { report_leak(objects.size() - classes.size(), "object"); }

  std::recursive_mutex mutex;
  Id last_id = 1;
  std::map<Id, Counted> objects{{1, {std::make_shared<StringClass>()}}};
  std::map<std::string, Id, std::less<>> classes{{"NSString", 1}};
  std::set<std::string, std::less<>> selectors;
};

Runtime& runtime() {
  static Runtime instance;
  return instance;
}

// What the thread's pools hold, innermost last. Each starts with a nil.
thread_local std::vector<Id> pooled;

void release(Id id) {
  const std::shared_ptr<Object> object = find_object(id);
  if (--runtime().objects[id].references > 0) return;
  object->check_release();
  runtime().objects.erase(id);
  if (const auto* array = dynamic_cast<Array*>(object.get())) {
    for (const Id element : array->elements) release(element);
  }
}

template <typename Call>
auto guarded(std::string_view name, const Call& call) {
  const std::lock_guard lock(runtime().mutex);
  try {
    return call();
  } catch (const Rejection& rejection) {
    report(fmt::format("{}: {}", name, rejection.what()));
    std::abort();
  }
}

}  // namespace

uintptr_t Object::receive(Message& /*message*/) {
  throw Rejection(Status::InvalidValue, "unrecognized selector");
}

uintptr_t String::receive(Message& message) {
  if (message.selector != "UTF8String") return Object::receive(message);
  return reinterpret_cast<uintptr_t>(text.c_str());
}

Id owned(std::shared_ptr<Object> object) {
  const std::lock_guard lock(runtime().mutex);
  runtime().objects[++runtime().last_id] = {std::move(object)};
  return runtime().last_id;
}

Id autoreleased(std::shared_ptr<Object> object) {
  require(!pooled.empty(), Status::IllegalState, "the thread has no autorelease pool");
  return pooled.emplace_back(owned(std::move(object)));
}

const std::shared_ptr<Object>& find_object(Id id) {
  const auto found = runtime().objects.find(id);
  require(found != runtime().objects.end(), Status::InvalidHandle, "not a live object");
  return found->second.object;
}

Id autoreleased_error(std::string description) {
  return autoreleased(std::make_shared<ErrorObject>(std::move(description)));
}

Id owned_array(std::vector<Id> elements) {
  return owned(std::make_shared<Array>(std::move(elements)));
}

void define_class(std::string_view name, std::shared_ptr<Object> object) {
  runtime().classes.emplace(name, owned(std::move(object)));
}

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

Id objc_getClass(const char* name) {
  const auto found = runtime().classes.find(name);
  return found == runtime().classes.end() ? 0 : found->second;
}

const char* sel_registerName(const char* name) {
  return guarded(__func__, [&] { return runtime().selectors.emplace(name).first->c_str(); });
}

// Linux passes integers, pointers and structs to a variadic function as it does to any other.
uintptr_t objc_msgSend(Id receiver, const char* selector, ...) {
  if (receiver == 0) return 0;
  Message message{selector};
  va_start(message.arguments, selector);
  const uintptr_t result = guarded(selector, [&]() -> uintptr_t {
    log_call(selector);
    Object& object = *find_object(receiver);
    if (message.selector == "retain") {
      ++runtime().objects[receiver].references;
    } else if (message.selector == "release") {
      release(receiver);
    } else {
      return object.receive(message);
    }
    return receiver;
  });
  va_end(message.arguments);
  return result;
}

uintptr_t objc_autoreleasePoolPush() {
  pooled.push_back(0);
  return pooled.size();
}

void objc_autoreleasePoolPop(uintptr_t pool) {
  guarded(__func__, [&] {
    require(pool > 0 && pool <= pooled.size() && pooled[pool - 1] == 0, Status::InvalidHandle,
            "not a pool of this thread");
    for (; pooled.size() >= pool; pooled.pop_back()) {
      if (pooled.back() != 0) release(pooled.back());
    }
  });
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::emulator
