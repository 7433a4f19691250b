// The loader's table of execution.h over a C++ class, for a target that works in host memory and
// keeps nothing for each session. It needs no library.
//
//   Module   Module(payload), launch(launch) const; perhaps static require(feature)
//
// With kHostLoaderWith<Device, Module>, which needs ABI 1.1, the modules of a model share a Device:
//
//   Device   Device(target), from the target's JSON text
//   Module   Module(device, payload), and the rest as above
#pragma once

#include <string_view>

#include "tenon/abi/call.h"
#include "tenon/abi/execution.h"

namespace tenon::sdk {

namespace host_loading {

template <typename Module>
constexpr TenonLoaderApi table(decltype(TenonLoaderApi::load) load) {
  return {
      .size = sizeof(TenonLoaderApi),
      .require =
          [](void*, const char* feature, TenonResult* error) {
            return abi::guard(error, [&] {
              if constexpr (requires { Module::require(feature); }) {
                Module::require(feature);
              } else {
                unavailable("this plugin does not know the feature '{}'; upgrade it", feature);
              }
            });
          },
      .load = load,
      .unload = [](void* module) { delete static_cast<Module*>(module); },
      .launch =
          [](void* module, const TenonLaunch* launch, TenonResult* error) {
            return abi::guard(error, [&] { static_cast<const Module*>(module)->launch(*launch); });
          },
  };
}

}  // namespace host_loading

template <typename Module>
inline constexpr TenonLoaderApi kHostLoader = host_loading::table<Module>(
    [](void*, const void* payload, size_t bytes, void** module, TenonResult* error) {
      return abi::guard(error,
                        [&] { *module = new Module({static_cast<const char*>(payload), bytes}); });
    });

template <typename Device, typename Module>
inline constexpr TenonLoaderApi kHostLoaderWith = [] {
  TenonLoaderApi api = host_loading::table<Module>(
      [](void* device, const void* payload, size_t bytes, void** module, TenonResult* error) {
        return abi::guard(error, [&] {
          *module = new Module(*static_cast<const Device*>(device),
                               {static_cast<const char*>(payload), bytes});
        });
      });
  api.open = [](const char* target, void** device, TenonResult* error) {
    return abi::guard(error, [&] { *device = new Device(target); });
  };
  api.close = [](void* device) { delete static_cast<Device*>(device); };
  return api;
}();

}  // namespace tenon::sdk
