// Reads a 64-bit, little-endian ELF shared object, as far as generated code needs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/support/platform.h"

namespace tenon::cpu {

// Addresses count from where the image is loaded. It points into the file's contents.
struct ElfImage {
  // A file that contradicts itself is an error.
  explicit ElfImage(std::string_view file);

  struct Segment {
    uint64_t address = 0;
    // Zeros follow the contents.
    uint64_t bytes = 0;
    std::string_view contents;
    platform::Access access = platform::Access::Read;
  };
  // Eight bytes that get `addend`, plus a C function's address or, if that is null, the image's.
  struct Relocation {
    uint64_t address = 0;
    const void* function = nullptr;
    uint64_t addend = 0;
  };

  // In the order of their addresses, which are all below `bytes`.
  std::vector<Segment> segments;
  uint64_t bytes = 0;
  std::vector<Relocation> relocations;
  std::map<std::string_view, uint64_t> functions;
  // What only the system's loader can give it, such as "thread-local variables"; or else empty.
  // Object files that a user links in can need anything.
  std::string need;
};

}  // namespace tenon::cpu
