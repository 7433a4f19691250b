// Stands in for NVRTC. Its cubins and PTX are images that hold the source.
#include <algorithm>
#include <array>
#include <cstring>

#include "driver.h"

namespace tenon::emulator {
namespace {

// Values of nvrtcResult.
enum class Result { Success = 0, InvalidOption = 5, Compilation = 6 };

constexpr std::array kCapabilities = {75, 80, 86, 87, 89, 90, 100, 120};
constexpr std::string_view kArchitectureOption = "--gpu-architecture=sm_";
constexpr size_t kMaxSharedBytes = 48 << 10;

struct Compilation {
  std::string source;
  std::string log;
  std::string cubin;
  std::string ptx;
};

Result get_size(const std::string& text, size_t* size) {
  *size = text.size() + 1;
  return Result::Success;
}

Result get(const std::string& text, char* copy) {
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return Result::Success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

const char* nvrtcGetErrorString(Result result) {
  if (result == Result::Success) return "NVRTC_SUCCESS";
  return result == Result::InvalidOption ? "NVRTC_ERROR_INVALID_OPTION" : "NVRTC_ERROR_COMPILATION";
}

Result nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return Result::Success;
}

Result nvrtcGetNumSupportedArchs(int* count) {
  *count = kCapabilities.size();
  return Result::Success;
}

Result nvrtcGetSupportedArchs(int* capabilities) {
  std::ranges::copy(kCapabilities, capabilities);
  return Result::Success;
}

Result nvrtcCreateProgram(void** program, const char* source, const char* /*name*/,
                          int /*header_count*/, const char* const* /*headers*/,
                          const char* const* /*header_names*/) {
  *program = new Compilation{source};
  return Result::Success;
}

Result nvrtcDestroyProgram(Compilation** program) {
  delete *program;
  *program = nullptr;
  return Result::Success;
}

Result nvrtcCompileProgram(Compilation* program, int option_count, const char* const* options) {
  int capability = 0;
  for (const std::string_view option : std::span(options, option_count)) {
    if (option == "--no-cache") log_call("no-cache");
    if (!option.starts_with(kArchitectureOption)) continue;
    capability = std::stoi(std::string(option.substr(kArchitectureOption.size())));
  }
  if (std::ranges::count(kCapabilities, capability) == 0) {
    program->log = "invalid value for --gpu-architecture";
    return Result::InvalidOption;
  }
  try {
    for (const auto& [name, kernel] : compile(program->source, kCuda)) {
      require(kernel.shared_bytes() <= kMaxSharedBytes, Status::InvalidImage,
              "{} uses too much shared data", name);
    }
  } catch (const Rejection& rejection) {
    program->log = rejection.what();
    return Result::Compilation;
  }
  program->cubin = make_image(fmt::format("sm_{}", capability), program->source);
  program->ptx = make_image(fmt::format("compute_{}", capability), program->source);
  return Result::Success;
}

Result nvrtcGetProgramLogSize(Compilation* program, size_t* size) {
  return get_size(program->log, size);
}
Result nvrtcGetProgramLog(Compilation* program, char* log) { return get(program->log, log); }
Result nvrtcGetPTXSize(Compilation* program, size_t* size) { return get_size(program->ptx, size); }
Result nvrtcGetPTX(Compilation* program, char* ptx) { return get(program->ptx, ptx); }
Result nvrtcGetCUBINSize(Compilation* program, size_t* size) {
  return get_size(program->cubin, size);
}
Result nvrtcGetCUBIN(Compilation* program, char* cubin) { return get(program->cubin, cubin); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::emulator
