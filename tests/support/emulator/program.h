// Device source, compiled for the host.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/interface.h"

namespace tenon::emulator {

constexpr unsigned kMaxThreads = 1024;

struct Language {
  std::string_view header;         // In device/.
  std::string_view kernel_marker;  // The word that starts a kernel's definition.
};

constexpr Language kCuda{"cuda.h", "__global__"};

struct Kernel {
  std::string name;
  // From the end of the declaration before it to the brace of its body.
  std::string declaration;
  const Entry* entry = nullptr;
  std::vector<std::span<std::byte>> shared_arrays;
  // Keeps the code loaded.
  std::shared_ptr<void> library;

  std::span<const Parameter> parameters() const {
    return {entry->parameters, entry->parameter_count};
  }
  size_t shared_bytes() const;
  // Of a workgroup, by the declaration's attributes.
  unsigned max_threads() const;
};

using Program = std::map<std::string, Kernel, std::less<>>;

std::string read_file(const std::filesystem::path& path);

// Rejects faulty source with the compiler's messages. Results are kept by content in
// $EMULATOR_CACHE, or else in the build folder.
Program compile(std::string_view source, const Language& language);

}  // namespace tenon::emulator
