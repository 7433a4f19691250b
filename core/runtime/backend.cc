#include "tenon/runtime/backend.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "tenon/abi/call.h"
#include "tenon/runtime/attributes.h"
#include "tenon/runtime/document.h"
#include "tenon/runtime/locations.h"
#include "tenon/support/fork_guard.h"

namespace tenon::runtime {
namespace {

using abi::perform;

// A copy of a hook's table, in which the members that its plugin's ABI lacked are null. Those that
// a later ABI added are left behind.
template <typename Table>
Table fetch_table(const Registry& registry, const std::string& hook) {
  const Callable callable = registry.find(hook);
  const void* given =
      abi::invoke(callable.function, callable.closure, nullptr, size_t{0}).as_pointer();
  if (given == nullptr) bug("'{}' gave no table", hook);
  const size_t size = std::min(*static_cast<const size_t*>(given), sizeof(Table));
  Table table{};
  std::memcpy(&table, given, size - size % sizeof(void*));
  return table;
}

// `members` gives the names of functions that the table needs, and whether it has them.
void require_members(const std::string& hook,
                     std::initializer_list<std::pair<const char*, bool>> members) {
  for (const auto& [name, is_present] : members) {
    if (!is_present) bug("the table of '{}' lacks '{}', or its size does not cover it", hook, name);
  }
}

TenonLoaderApi fetch_loader(const Registry& registry, const std::string& hook) {
  const auto api = fetch_table<TenonLoaderApi>(registry, hook);
  require_members(hook, {{"require", api.require},
                         {"load", api.load},
                         {"unload", api.unload},
                         {"destroy_state", api.create_state == nullptr || api.destroy_state},
                         {"launch", api.launch},
                         {"close", api.open == nullptr || api.close}});
  return api;
}

TenonDeviceApi fetch_device(const Registry& registry, const std::string& hook) {
  const auto api = fetch_table<TenonDeviceApi>(registry, hook);
  require_members(hook, {{"open", api.open},
                         {"close", api.close},
                         {"allocate", api.allocate},
                         {"deallocate", api.deallocate},
                         {"create_queue", api.create_queue},
                         {"destroy_queue", api.destroy_queue},
                         {"write", api.write},
                         {"read", api.read},
                         {"synchronize", api.synchronize}});
  return api;
}

// A driver's threads and connections belong to the process, whichever context started them.
uint32_t generation_that_first_used(const std::string& device) {
  static std::mutex mutex;
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex);
  static auto& generations = *new std::map<std::string, uint32_t>;
  return generations.try_emplace(device, ForkGuard::generation()).first->second;
}

}  // namespace

Backend::Backend(const Context& context, Json target, const std::optional<std::string>& device) {
  const auto kind = target.at("kind").get<std::string>();
  loader_ = fetch_loader(context.registry(), "runtime.load." + kind);

  const Plugin* plugin = context.registry().declarer(kind);
  if (plugin == nullptr) unavailable("no installed plugin declares the target '{}'", kind);
  const Json& declaration = plugin->targets.at(kind);
  settle_attributes(target, declaration.at("attributes"), *context.config().settings, device);
  const Json& settings = context.config().settings->root;
  target["cache-dir"] = settings.value("cache-dir", user_cache_folder());
  if (settings.contains("cache-megabytes")) target["cache-megabytes"] = settings["cache-megabytes"];
  const auto device_kind = declaration.at("device").get<std::string>();
  if (device_kind != TENON_HOST_DEVICE) {
    open_device(context.registry(), device_kind, target);
  } else if (loader_.open != nullptr) {
    void* opened = nullptr;
    perform(loader_.open, to_text(target).c_str(), &opened);
    device_ = own(opened, loader_.close);
  }
}

void Backend::open_device(const Registry& registry, const std::string& device, const Json& target) {
  const std::string hook = "runtime.device." + device;
  device_api_ = fetch_device(registry, hook);
  device_kind_ = device;
  generation_ = generation_that_first_used(device);
  require_device();
  void* opened = nullptr;
  TenonDeviceInfo info{
      .size = sizeof info, .name = device.c_str(), .largest_allocation = INT64_MAX};
  perform(device_api_.open, to_text(target).c_str(), &opened, &info);
  device_ = own(opened, device_api_.close);
  device_name_ = info.name != nullptr ? info.name : device;
  info_ = info;
  if (info.dlpack_type == 0) return;
  require_members(hook, {{"check_tensor", device_api_.check_tensor}, {"copy", device_api_.copy}});
}

// A forked child leaves what a driver gave its parent alone.
Handle Backend::own(void* held, std::function<void(void*)> release) const {
  if (is_on_host()) return {held, std::move(release)};
  return {held, [generation = generation_, release = std::move(release)](void* owned) {
            if (generation == ForkGuard::generation()) release(owned);
          }};
}

void Backend::require_device() const {
  if (is_on_host() || generation_ == ForkGuard::generation()) return;
  unavailable(
      "the {} driver was in use before this process forked, and cannot work in the child; fork "
      "before its first use, or start the child afresh, as multiprocessing's 'spawn' does",
      device_kind_);
}

void Backend::require_feature(const std::string& feature) const {
  try {
    perform(loader_.require, device_.get(), feature.c_str());
  } catch (const Error& lack) {
    unavailable("{}", lack.what());
  }
}

void Backend::require_allocation(uint64_t bytes) const {
  if (bytes <= info_.largest_allocation) return;
  unavailable(
      "the model needs {} bytes in one piece, but {} allocates at most {}; compile with smaller "
      "dims, or choose another device",
      bytes, device_name_, info_.largest_allocation);
}

Handle Backend::load(std::span<const std::byte> payload) const {
  void* module = nullptr;
  perform(loader_.load, device_.get(), payload.data(), payload.size(), &module);
  return own(module, loader_.unload);
}

Handle Backend::create_state(void* module, void* queue) const {
  if (loader_.create_state == nullptr) return {module, [](void*) {}};
  void* state = nullptr;
  perform(loader_.create_state, module, queue, &state);
  return own(state, loader_.destroy_state);
}

void Backend::launch(void* state, const TenonLaunch& launch, int64_t* nanoseconds) const {
  if (nanoseconds != nullptr && loader_.time_launch != nullptr) {
    perform(loader_.time_launch, state, &launch, nanoseconds);
  } else {
    perform(loader_.launch, state, &launch);
  }
}

Handle Backend::allocate(uint64_t bytes) const {
  void* memory = nullptr;
  perform(device_api_.allocate, device_.get(), std::max<uint64_t>(bytes, 1), &memory);
  return own(memory, [deallocate = device_api_.deallocate, device = device_.get()](void* held) {
    deallocate(device, held);
  });
}

Handle Backend::create_queue() const {
  void* queue = nullptr;
  perform(device_api_.create_queue, device_.get(), &queue);
  return own(queue, device_api_.destroy_queue);
}

void Backend::write(void* queue, TenonSlice to, const void* from) const {
  perform(device_api_.write, queue, to, from);
}

void Backend::read(void* queue, void* to, TenonSlice from) const {
  perform(device_api_.read, queue, to, from);
}

void Backend::synchronize(void* queue) const { perform(device_api_.synchronize, queue); }

void Backend::drain(void* queue) const noexcept {
  TenonResult ignored{};
  device_api_.synchronize(queue, &ignored);
  abi::release(ignored);
}

bool Backend::takes_tensors_on(DLDevice device) const {
  return info_.dlpack_type != 0 && info_.dlpack_type == static_cast<int32_t>(device.device_type) &&
         info_.dlpack_id == device.device_id;
}

void Backend::check_tensor(TenonSlice tensor) const {
  perform(device_api_.check_tensor, device_.get(), tensor);
}

bool Backend::can_use_in_place(TenonSlice tensor) const {
  return ((reinterpret_cast<uintptr_t>(tensor.memory) + tensor.offset) & (info_.alignment - 1)) ==
         0;
}

void Backend::copy(void* queue, TenonSlice to, TenonSlice from) const {
  perform(device_api_.copy, queue, to, from);
}

}  // namespace tenon::runtime
