// Runs a check in a worker, so that a plugin's crash or hang costs only that check.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {

enum class Verdict : uint8_t {
  Passed,
  Failed,
  Skipped,      // The plugin does not offer what the check is about.
  Unavailable,  // The machine lacks a tool, a driver or a device.
};

struct Outcome {
  Verdict verdict = Verdict::Passed;
  std::string message;
  // Whatever else the check has for its caller.
  Value data;
  // What the child wrote to its standard streams.
  std::string printed;
  bool timed_out = false;
};

// Whatever it throws is a failure.
using Check = std::function<Outcome(const Announce&)>;

// Gets the latest announcement, several times a second. False ends the check as a timeout does.
using Watch = std::function<bool(std::string_view)>;

// The caller must have no other thread. If the context has a far side, the check gets a new worker
// there too, and a lost connection is thrown, since it is no fault of the check's.
Outcome run_isolated(const abi::Context& context, const Check& check, Seconds timeout,
                     const Watch& watch = {});

}  // namespace tenon::serve
