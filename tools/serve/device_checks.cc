#include "tenon/serve/device_checks.h"

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <random>

namespace tenon::serve {
namespace {

using abi::perform;
using Handle = std::unique_ptr<void, std::function<void(void*)>>;
using Bytes = std::vector<uint8_t>;

template <typename Table>
const Table& table_of(const RuntimeHalf& subject, std::string_view hook) {
  return *static_cast<const Table*>(subject.context.call(std::string(hook)).as_pointer());
}

std::string target_without_cache(const RuntimeHalf& subject) {
  auto target = nlohmann::json::parse(subject.target);
  target["cache-dir"] = "";
  return target.dump();
}

class OpenDevice {
 public:
  explicit OpenDevice(const RuntimeHalf& subject)
      : api_(table_of<TenonDeviceApi>(subject, "runtime.device." + subject.device)) {
    void* opened = nullptr;
    TenonDeviceInfo info{.size = sizeof info, .largest_allocation = INT64_MAX};
    perform(api_.open, target_without_cache(subject).c_str(), &opened, &info);
    device_ = Handle(opened, api_.close);
  }

  void* get() const { return device_.get(); }

  Handle allocate(uint64_t bytes) const {
    void* memory = nullptr;
    perform(api_.allocate, get(), bytes, &memory);
    return {memory, [this](void* held) { api_.deallocate(get(), held); }};
  }

  Handle create_queue() const {
    void* queue = nullptr;
    perform(api_.create_queue, get(), &queue);
    return {queue, api_.destroy_queue};
  }

  // The host's copy is spoilt as soon as the plugin returns.
  void write(const Handle& queue, const Handle& memory, uint64_t offset, Bytes bytes) {
    perform(api_.write, queue.get(), TenonSlice{memory.get(), offset, bytes.size()}, bytes.data());
    for (uint8_t& byte : bytes) byte = ~byte;
    spoilt_.push_back(std::move(bytes));
  }

  // False if the device has no such function.
  bool copy(const Handle& queue, TenonSlice to, TenonSlice from) const {
    if (api_.size <= offsetof(TenonDeviceApi, copy) || api_.copy == nullptr) return false;
    perform(api_.copy, queue.get(), to, from);
    return true;
  }

  Bytes read(const Handle& queue, const Handle& memory, uint64_t offset, size_t count) const {
    constexpr uint8_t kPastTheEnd = 0x5a;
    constexpr size_t kMargin = 256;
    Bytes bytes(count + kMargin, kPastTheEnd);
    perform(api_.read, queue.get(), bytes.data(), TenonSlice{memory.get(), offset, count});
    perform(api_.synchronize, queue.get());
    if (std::ranges::count(std::span(bytes).last(kMargin), kPastTheEnd) != kMargin) {
      fail("a read of {} bytes wrote out of bounds on the host", count);
    }
    bytes.resize(count);
    return bytes;
  }

 private:
  const TenonDeviceApi& api_;
  std::vector<Bytes> spoilt_;
  Handle device_;
};

template <typename Body>
void require_refusal(const char* what, const Body& body) {
  TenonResult error{};
  const TenonStatus status = body(&error);
  const bool has_message = error.value.kind == TENON_VALUE_BYTES && error.value.size > 0;
  abi::release(error);
  if (status == TENON_OK) fail("it accepted {}", what);
  if (!has_message) fail("it refused {} without a message", what);
}

}  // namespace

void check_loader(const RuntimeHalf& subject, const Announce& announce) {
  const std::string kind = nlohmann::json::parse(subject.target).at("kind");
  const auto& api = table_of<TenonLoaderApi>(subject, "runtime.load." + kind);
  std::optional<OpenDevice> device;
  if (subject.device != TENON_HOST_DEVICE) device.emplace(subject);
  void* opened = device ? device->get() : nullptr;
  Handle host;
  if (!device && api.size > offsetof(TenonLoaderApi, close) && api.open != nullptr) {
    announce("opening the target");
    perform(api.open, target_without_cache(subject).c_str(), &opened);
    host = Handle(opened, api.close);
  }

  announce("asking for a feature that does not exist");
  require_refusal("a feature that does not exist", [&](TenonResult* error) {
    return api.require(opened, "no-such-feature", error);
  });
  announce("loading a payload of an unknown format");
  const std::vector<uint64_t> payload(64, ~uint64_t{0});
  require_refusal("a payload of an unknown format", [&](TenonResult* error) {
    void* module = nullptr;
    return api.load(opened, payload.data(), payload.size() * sizeof payload[0], &module, error);
  });
}

void check_device(const RuntimeHalf& subject, size_t offset, const Announce& announce) {
  announce("opening the device");
  OpenDevice device(subject);
  std::mt19937 random;
  const auto noise = [&](size_t count) {
    Bytes bytes(count);
    std::ranges::generate(bytes, std::ref(random));
    return bytes;
  };

  announce("copying to and from the device");
  for (const size_t count : {1, 7, 4099, 1 << 18}) {
    const Handle memory = device.allocate(offset + count + 5);
    const Handle other_memory = device.allocate(count);
    const Handle queue = device.create_queue();
    const Handle other_queue = device.create_queue();
    Bytes whole = noise(offset + count + 5);
    const auto expect = [&](const Bytes& found, const Bytes& wanted, const char* rule) {
      if (found != wanted) fail("with {} bytes, the device breaks this rule: {}", count, rule);
    };
    device.write(queue, memory, 0, whole);
    expect(device.read(queue, memory, 0, whole.size()), whole,
           "a read gives what the host's memory held when `write` was called");
    device.write(queue, other_memory, 0, noise(count));
    expect(device.read(queue, memory, 0, whole.size()), whole, "allocations do not overlap");

    const Bytes part = noise(count);
    device.write(queue, memory, offset, noise(count));
    device.write(queue, memory, offset, part);
    expect(device.read(queue, memory, offset, count), part, "a queue's work happens in order");
    std::ranges::copy(part, whole.data() + offset);
    expect(device.read(queue, memory, 0, whole.size()), whole,
           "a write changes its slice, at its offset, and nothing else");
    expect(device.read(other_queue, memory, 0, whole.size()), whole,
           "once a queue is synchronized, every queue sees its work");
    if (!device.copy(queue, {other_memory.get(), 0, count}, {memory.get(), offset, count}))
      continue;
    expect(device.read(queue, other_memory, 0, count), part,
           "a copy within the device gives its source's bytes");
  }
  announce("closing the device");
}

}  // namespace tenon::serve
