#include "tenon/runtime/backend.h"

#include <nlohmann/json.hpp>

#include "tenon/runtime/attributes.h"
#include "tenon/runtime/document.h"
#include "tenon/runtime/locations.h"

namespace tenon::runtime {

using abi::perform;

Backend::Backend(const Context& context, Json target, const std::optional<std::string>& device,
                 const Backend* owner)
    : name_(target.at("name")) {
  const auto kind = target.at("kind").get<std::string>();
  const std::string hook = "runtime.load." + kind;
  loader_ = fetch_table<TenonLoaderApi>(context.registry(), hook);
  require_members(hook,
                  {{"require", loader_.require},
                   {"load", loader_.load},
                   {"unload", loader_.unload},
                   {"destroy_state", loader_.create_state == nullptr || loader_.destroy_state},
                   {"launch", loader_.launch},
                   {"close", loader_.open == nullptr || loader_.close}});

  const Plugin* plugin = context.registry().declarer(kind);
  if (plugin == nullptr) unavailable("no installed plugin declares the target '{}'", kind);
  const Json& declaration = plugin->targets.at(kind);
  settle_attributes(target, declaration.at("attributes"), *context.config().settings, device);
  const Json& settings = context.config().settings->root;
  target["cache-dir"] = settings.value("cache-dir", user_cache_folder());
  if (settings.contains("cache-megabytes")) target["cache-megabytes"] = settings["cache-megabytes"];
  if (target["attributes"].contains("device")) choice_ = to_text(target["attributes"]["device"]);

  const auto device_kind = declaration.at("device").get<std::string>();
  if (device_kind == TENON_HOST_DEVICE) {
    if (loader_.open == nullptr) return;
    void* opened = nullptr;
    perform(loader_.open, to_text(target).c_str(), &opened);
    opened_ = own(opened, loader_.close);
    return;
  }
  is_foreign_ = context.registry().provider(hook) !=
                context.registry().provider("runtime.device." + device_kind);
  if (owner != nullptr && !choice_.empty() && choice_ != owner->choice_) {
    fail(
        "it was compiled to share the device of {0}, but they are given different ones; choose "
        "the same for both, as in --device {0}=N --device {1}=N, or set `device` for each when "
        "compiling",
        owner->name_, name_);
  }
  device_ = owner != nullptr
                ? owner->device_
                : std::make_shared<const Device>(context.registry(), device_kind, target);
}

Handle Backend::own(void* held, std::function<void(void*)> release) const {
  return device_ ? device_->own(held, std::move(release)) : Handle(held, std::move(release));
}

void Backend::require_feature(const std::string& feature) const {
  try {
    perform(loader_.require, handle(), feature.c_str());
  } catch (const Error& lack) {
    unavailable("{}", lack.what());
  }
}

Handle Backend::load(std::span<const std::byte> payload) const {
  void* module = nullptr;
  perform(loader_.load, handle(), payload.data(), payload.size(), &module);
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

}  // namespace tenon::runtime
