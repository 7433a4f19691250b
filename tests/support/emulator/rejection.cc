#include "rejection.h"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>

namespace tenon::emulator {

const char* describe(Status status) {
  switch (status) {
    case Status::Success: return "no error";
    case Status::OutOfMemory: return "out of memory";
    case Status::NoDevice: return "no device is detected";
    case Status::NoBinaryForGpu: return "no kernel image is available for the device";
    case Status::IllegalAddress: return "an illegal memory access was encountered";
    default: return "the emulator rejected the call";
  }
}

void report(std::string_view complaint) { fmt::print(stderr, "emulator: {}\n", complaint); }

void report_leak(size_t count, std::string_view kind) {
  if (count > 0) report(fmt::format("leaked {} x {}", count, kind));
}

void log_call(std::string_view name) {
  if (const char* path = std::getenv("EMULATOR_LOG")) {
    std::ofstream(path, std::ios::app) << name << '\n';
  }
}

std::string setting(std::string_view name, std::string_view otherwise) {
  const char* value = std::getenv(fmt::format("EMULATOR_{}", name).c_str());
  return std::string(value != nullptr ? value : otherwise);
}

std::vector<std::string> device_names(std::string_view otherwise) {
  std::istringstream list(setting("DEVICES", otherwise));
  return {std::istream_iterator<std::string>(list), {}};
}

}  // namespace tenon::emulator
