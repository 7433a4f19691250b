// Reads a file into memory.
#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

#include "tenon/abi/error.h"

namespace tenon {

// To its end, since a pipe has no size.
inline std::string read_to_end(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  std::string contents;
  std::array<char, BUFSIZ> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    fail("cannot read '{}': {}", path, std::generic_category().message(errno));
  }
  return contents;
}

}  // namespace tenon
