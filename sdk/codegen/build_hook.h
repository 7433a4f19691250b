// The frame of a `codegen.build.` hook.
#pragma once

#include "tenon/abi/cancellation.h"
#include "tenon/ir/wire.h"

namespace tenon::sdk {

// Calls `build(target, region, options)`, which returns a Program. The build ends early if the
// compile is cancelled: the IR and the SDK check as they work, and so should a long loop of the
// plugin's own, with check_cancellation().
template <typename Build>
abi::Value answer_build(const abi::Value& arguments, const Build& build) {
  const wire::BuildOptions options = wire::decode_build_options(arguments[2]);
  return cancellable(options.cancellation, [&] {
    return wire::encode(
        build(wire::decode_target(arguments[0]), wire::decode_graph(arguments[1]), options));
  });
}

}  // namespace tenon::sdk
