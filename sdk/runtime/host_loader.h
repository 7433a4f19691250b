// The loader's table of execution.h over a C++ class, for a target that works in host memory and
// keeps nothing for each session. It needs no library.
//
//   Module   Module(payload), launch(launch) const; perhaps static require(feature)
#pragma once

#include <string_view>

#include "tenon/abi/call.h"
#include "tenon/abi/execution.h"

namespace tenon::sdk {

template <typename Module>
inline constexpr TenonLoaderApi kHostLoader{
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
    .load =
        [](void*, const void* payload, size_t bytes, void** module, TenonResult* error) {
          return abi::guard(
              error, [&] { *module = new Module({static_cast<const char*>(payload), bytes}); });
        },
    .unload = [](void* module) { delete static_cast<Module*>(module); },
    .launch =
        [](void* module, const TenonLaunch* launch, TenonResult* error) {
          return abi::guard(error, [&] { static_cast<const Module*>(module)->launch(*launch); });
        },
};

}  // namespace tenon::sdk
