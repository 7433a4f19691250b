// An open device, which the targets that run on it share.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tenon/abi/call.h"
#include "tenon/abi/execution.h"
#include "tenon/runtime/registry.h"

namespace tenon::runtime {

// Something of a plugin's, with the call that releases it.
using Handle = std::unique_ptr<void, std::function<void(void*)>>;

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
                     std::initializer_list<std::pair<const char*, bool>> members);

// Handles must not outlive the device that made them.
class Device {
 public:
  // `target` is the JSON object of the target that opens it.
  Device(const Registry& registry, std::string kind, const Json& target);

  const TenonDeviceApi& api() const { return api_; }
  const TenonDeviceInfo& info() const { return info_; }
  const std::string& name() const { return name_; }
  void* handle() const { return handle_.get(); }

  // False in the child of a fork, which must leave what the driver gave its parent alone.
  bool is_usable() const;
  // These two raise TENON_UNAVAILABLE.
  void require_usable() const;
  void require_allocation(uint64_t bytes) const;

  Handle own(void* held, std::function<void(void*)> release) const;
  Handle allocate(uint64_t bytes) const;
  Handle create_queue() const;

  // The same as allocate, for memory that a caller will give as a tensor.
  Handle allocate_tensor(uint64_t bytes) const;
  // Fails unless the whole slice is in this device's memory.
  void check_tensor(TenonSlice tensor) const;

 private:
  std::string kind_;
  TenonDeviceApi api_;
  // That of the process which first used the driver.
  uint32_t generation_;
  Handle handle_;
  std::string name_;
  TenonDeviceInfo info_{.size = sizeof info_, .largest_allocation = INT64_MAX};
  mutable std::mutex mutex_;
  // The sizes of what allocate_tensor gave.
  mutable std::map<void*, uint64_t> tensors_;
};

}  // namespace tenon::runtime
