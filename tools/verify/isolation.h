// Runs a check in a child process, so that a plugin's crash or hang costs only that check.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tenon::driver {

enum class Verdict : uint8_t {
  Passed,
  Failed,
  Skipped,      // The plugin does not offer what the check is about.
  Unavailable,  // This machine lacks a tool, a driver or a device.
};

struct Outcome {
  Verdict verdict = Verdict::Passed;
  std::string message;
  // What the child wrote to its standard streams.
  std::string printed;
  bool timed_out = false;
};

// Says what a check is about to do, such as "compiling", for the message if it never returns.
using Announce = std::function<void(std::string_view)>;
// Whatever it throws is a failure.
using Check = std::function<Outcome(const Announce&)>;

// Gets the latest announcement, several times a second. False ends the check as a timeout does.
using Watch = std::function<bool(std::string_view)>;

// The caller must have no other thread. No process that the check starts outlives the call.
Outcome run_isolated(const Check& check, std::chrono::duration<double> timeout,
                     const Watch& watch = {});

}  // namespace tenon::driver
