#include "tenon/runtime/device.h"

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "tenon/runtime/document.h"
#include "tenon/support/fork_guard.h"

namespace tenon::runtime {
namespace {

// A driver's threads and connections belong to the process, whichever context started them.
uint32_t generation_that_first_used(const std::string& device) {
  static std::mutex mutex;
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex);
  static auto& generations = *new std::map<std::string, uint32_t>;
  return generations.try_emplace(device, ForkGuard::generation()).first->second;
}

}  // namespace

void require_members(const std::string& hook,
                     std::initializer_list<std::pair<const char*, bool>> members) {
  for (const auto& [name, is_present] : members) {
    if (!is_present) bug("the table of '{}' lacks '{}', or its size does not cover it", hook, name);
  }
}

Device::Device(const Registry& registry, std::string kind, const Json& target)
    : kind_(std::move(kind)),
      api_(fetch_table<TenonDeviceApi>(registry, "runtime.device." + kind_)),
      generation_(generation_that_first_used(kind_)) {
  const std::string hook = "runtime.device." + kind_;
  require_members(hook, {{"open", api_.open},
                         {"close", api_.close},
                         {"allocate", api_.allocate},
                         {"deallocate", api_.deallocate},
                         {"create_queue", api_.create_queue},
                         {"destroy_queue", api_.destroy_queue},
                         {"write", api_.write},
                         {"read", api_.read},
                         {"synchronize", api_.synchronize},
                         {"lead", api_.follow == nullptr || api_.lead}});
  require_usable();
  void* opened = nullptr;
  info_.name = kind_.c_str();
  abi::perform(api_.open, to_text(target).c_str(), &opened, &info_);
  handle_ = own(opened, api_.close);
  name_ = info_.name != nullptr ? info_.name : kind_;
  if (info_.dlpack_type == 0) return;
  require_members(hook, {{"check_tensor", api_.check_tensor}, {"copy", api_.copy}});
}

bool Device::is_usable() const { return generation_ == ForkGuard::generation(); }

void Device::require_usable() const {
  if (is_usable()) return;
  unavailable(
      "the {} driver was in use before this process forked, and cannot work in the child; fork "
      "before its first use, or start the child afresh, as multiprocessing's 'spawn' does",
      kind_);
}

void Device::require_allocation(uint64_t bytes) const {
  if (bytes <= info_.largest_allocation) return;
  unavailable(
      "the model needs {} bytes in one piece, but {} allocates at most {}; compile with smaller "
      "dims, or choose another device",
      bytes, name_, info_.largest_allocation);
}

Handle Device::own(void* held, std::function<void(void*)> release) const {
  return {held, [generation = generation_, release = std::move(release)](void* owned) {
            if (generation == ForkGuard::generation()) release(owned);
          }};
}

Handle Device::allocate(uint64_t bytes) const {
  void* memory = nullptr;
  abi::perform(api_.allocate, handle(), std::max<uint64_t>(bytes, 1), &memory);
  return own(memory, [this](void* held) { api_.deallocate(handle(), held); });
}

Handle Device::allocate_tensor(uint64_t bytes) const {
  void* memory = allocate(bytes).release();
  const std::lock_guard lock(mutex_);
  tensors_[memory] = bytes;
  return own(memory, [this](void* held) {
    const std::lock_guard release_lock(mutex_);
    tensors_.erase(held);
    api_.deallocate(handle(), held);
  });
}

void Device::check_tensor(TenonSlice tensor) const {
  if (info_.dlpack_type != 0) return abi::perform(api_.check_tensor, handle(), tensor);
  const std::lock_guard lock(mutex_);
  const auto found = tensors_.find(tensor.memory);
  if (found == tensors_.end())
    fail("it is not in a buffer of this model; copy it to one, or to the host");
  if (tensor.offset != 0 || tensor.bytes > found->second) {
    fail("it must start its buffer, and fit in the buffer's {} bytes", found->second);
  }
}

Handle Device::create_queue() const {
  void* queue = nullptr;
  abi::perform(api_.create_queue, handle(), &queue);
  return own(queue, api_.destroy_queue);
}

}  // namespace tenon::runtime
