// Vulkan's results as errors, and its handles as owners.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/loader.h"

namespace tenon::vulkan {

// Throws "cannot <action>: <cause>" unless the call succeeded.
void check(VkResult result, std::string_view action);

// `list` is a vkEnumerate...ExtensionProperties, and `arguments` are those before its count.
template <typename List, typename... Arguments>
bool has_extension(std::string_view name, List list, Arguments... arguments) {
  uint32_t count = 0;
  check(list(arguments..., &count, nullptr), "list extensions");
  std::vector<VkExtensionProperties> extensions(count);
  check(list(arguments..., &count, extensions.data()), "list extensions");
  return std::ranges::any_of(extensions,
                             [&](const auto& offered) { return offered.extensionName == name; });
}

template <typename Handle, auto Destroy>
struct Deleter {
  VkDevice device = VK_NULL_HANDLE;
  void operator()(Handle handle) const { Destroy(device, handle, nullptr); }
};

// An object of a device, which must outlive it.
template <typename Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  // `create` is the vkCreate function that goes with `Destroy`.
  template <typename Create, typename Info>
  Owned(VkDevice device, const Create& create, const Info& info, std::string_view action) {
    Handle handle = VK_NULL_HANDLE;
    check(create(device, &info, nullptr, &handle), action);
    handle_ = {handle, {device}};
  }

  Handle get() const { return handle_.get(); }

 private:
  std::unique_ptr<std::remove_pointer_t<Handle>, Deleter<Handle, Destroy>> handle_;
};

}  // namespace tenon::vulkan
