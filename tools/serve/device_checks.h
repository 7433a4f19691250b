// The conformance kit's checks of a runtime half's tables. Each throws what is wrong.
#pragma once

#include <string>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {

struct RuntimeHalf {
  const abi::Context& context;
  // The target's JSON object.
  std::string target;
  // As in the manifest.
  std::string device;
};

// The loader refuses a feature and a payload that it does not know.
void check_loader(const RuntimeHalf& subject, const Announce& announce);

// Copies and queues keep the rules of TenonDeviceApi. `offset` is where a slice may start.
void check_device(const RuntimeHalf& subject, size_t offset, const Announce& announce);

}  // namespace tenon::serve
