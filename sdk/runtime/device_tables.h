// The tables of execution.h over C++ classes, for a plugin's runtime half. It needs no library.
//
//   Device   Device(target JSON), description(), largest_allocation(), allocate(bytes),
//            deallocate(memory)
//   Queue    Queue(device), write(to, from), read(to, from), synchronize()
//   Module   Module(device, payload)
//   State    State{module, queue}, launch(launch): a module as one session uses it
//
// A Device may also have require(feature), and complete(info) to fill in the rest of its
// TenonDeviceInfo. A Queue may also have copy(to, from), native_handle(), hold(launcher, state,
// launch), borrow(pool), and both follow(stream) and lead(stream). The tables' other optional
// members are left null, for the plugin to set in a copy.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "tenon/abi/call.h"
#include "tenon/abi/execution.h"

namespace tenon::sdk {

// For a target whose sessions need only their queues.
template <typename Module, typename Queue>
struct QueuedModule {
  const Module& module;
  Queue& queue;

  void launch(const TenonLaunch& step) const { module.launch(queue, step); }
};

template <typename Device, typename Queue, typename Module,
          typename State = QueuedModule<Module, Queue>>
class DeviceTables {
  template <typename Object>
  static Object& as(void* handle) {
    return *static_cast<Object*>(handle);
  }

  template <typename Object>
  static void destroy(void* handle) {
    delete static_cast<Object*>(handle);
  }

  static constexpr TenonDeviceApi with_optional_members(TenonDeviceApi table) {
    if constexpr (requires { &Queue::copy; }) {
      table.copy = [](void* queue, TenonSlice to, TenonSlice from, TenonResult* error) {
        return abi::guard(error, [&] { as<Queue>(queue).copy(to, from); });
      };
    }
    if constexpr (requires { &Queue::native_handle; }) {
      table.native_queue = [](void* queue, void** handle, TenonResult* error) {
        return abi::guard(error, [&] { *handle = as<Queue>(queue).native_handle(); });
      };
    }
    if constexpr (requires { &Queue::follow; }) {
      table.follow = [](void* queue, void* stream, TenonResult* error) {
        return abi::guard(error, [&] { as<Queue>(queue).follow(stream); });
      };
      table.lead = [](void* queue, void* stream, TenonResult* error) {
        return abi::guard(error, [&] { as<Queue>(queue).lead(stream); });
      };
    }
    if constexpr (requires { &Queue::hold; }) {
      table.hold_launch = [](void* queue, TenonLauncher launcher, void* state,
                             const TenonLaunch* launch, TenonResult* error) {
        return abi::guard(error, [&] { as<Queue>(queue).hold(launcher, state, *launch); });
      };
    }
    if constexpr (requires { &Queue::borrow; }) {
      table.lend_pool = [](void* queue, const TenonThreadPool* pool) {
        as<Queue>(queue).borrow(*pool);
      };
    }
    return table;
  }

 public:
  static constexpr TenonDeviceApi kDevice = with_optional_members({
      .size = sizeof(TenonDeviceApi),
      .open =
          [](const char* target, void** device, TenonDeviceInfo* info, TenonResult* error) {
            return abi::guard(error, [&] {
              auto opened = std::make_unique<Device>(target);
              info->name = opened->description().c_str();
              info->largest_allocation = opened->largest_allocation();
              if constexpr (requires { opened->complete(*info); }) opened->complete(*info);
              *device = opened.release();
            });
          },
      .close = destroy<Device>,
      .allocate =
          [](void* device, uint64_t bytes, void** memory, TenonResult* error) {
            return abi::guard(error, [&] { *memory = as<Device>(device).allocate(bytes); });
          },
      .deallocate = [](void* device, void* memory) { as<Device>(device).deallocate(memory); },
      .create_queue =
          [](void* device, void** queue, TenonResult* error) {
            return abi::guard(error, [&] { *queue = new Queue(as<Device>(device)); });
          },
      .destroy_queue = destroy<Queue>,
      .write =
          [](void* queue, TenonSlice to, const void* from, TenonResult* error) {
            return abi::guard(
                error, [&] { as<Queue>(queue).write(to, static_cast<const std::byte*>(from)); });
          },
      .read =
          [](void* queue, void* to, TenonSlice from, TenonResult* error) {
            return abi::guard(error,
                              [&] { as<Queue>(queue).read(static_cast<std::byte*>(to), from); });
          },
      .synchronize =
          [](void* queue, TenonResult* error) {
            return abi::guard(error, [&] { as<Queue>(queue).synchronize(); });
          },
  });

  static constexpr TenonLoaderApi kLoader{
      .size = sizeof(TenonLoaderApi),
      .require =
          []([[maybe_unused]] void* device, const char* feature, TenonResult* error) {
            return abi::guard(error, [&] {
              if constexpr (requires(Device& opened) { opened.require(feature); }) {
                as<Device>(device).require(feature);
              } else {
                unavailable("this plugin does not know the feature '{}'; upgrade it", feature);
              }
            });
          },
      .load =
          [](void* device, const void* payload, size_t bytes, void** module, TenonResult* error) {
            return abi::guard(error, [&] {
              *module = new Module(as<Device>(device), {static_cast<const char*>(payload), bytes});
            });
          },
      .unload = destroy<Module>,
      .create_state =
          [](void* module, void* queue, void** state, TenonResult* error) {
            return abi::guard(error,
                              [&] { *state = new State{as<Module>(module), as<Queue>(queue)}; });
          },
      .destroy_state = destroy<State>,
      .launch =
          [](void* state, const TenonLaunch* launch, TenonResult* error) {
            return abi::guard(error, [&] { as<State>(state).launch(*launch); });
          },
  };
};

}  // namespace tenon::sdk
