// How the stand-ins refuse a call, and what they tell the tests.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::emulator {

// CUDA's and HIP's codes, which agree.
enum class Status {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchFailed = 719,
  StreamCaptureUnsupported = 900,
  StreamCaptureInvalidated = 901,
};

const char* describe(Status status);

struct Rejection : std::runtime_error {
  Rejection(Status status, const std::string& why) : std::runtime_error(why), status(status) {}
  Status status;
};

template <typename... Args>
void require(bool condition, Status status, fmt::format_string<Args...> why, Args&&... args) {
  if (!condition) throw Rejection(status, fmt::format(why, std::forward<Args>(args)...));
}

// Writes "emulator: ..." to standard error, where a test sees it even if the caller ignores codes.
void report(std::string_view complaint);
// Says nothing if `count` is 0.
void report_leak(size_t count, std::string_view kind);

// Appends a line to the file $EMULATOR_LOG, if that is set.
void log_call(std::string_view name);

// The variable EMULATOR_<name>.
std::string setting(std::string_view name, std::string_view otherwise);

// The architectures that $EMULATOR_DEVICES lists between spaces.
std::vector<std::string> device_names(std::string_view otherwise);

}  // namespace tenon::emulator
