// Reads a file into memory.
#pragma once

#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

// To its end, since a pipe has no size.
inline std::string read_to_end(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(platform::open_stream_to_read(path));
  std::string contents;
  std::array<char, BUFSIZ> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    fail("cannot read '{}': {}", path, platform::last_error());
  }
  return contents;
}

}  // namespace tenon
