// Reads TOML files, with errors that say where they are.
#pragma once

#include <toml++/toml.h>

#include <string>

#include "tenon/abi/error.h"
#include "tenon/support/read_file.h"

namespace tenon {

inline std::string origin_of(const std::string& path, const toml::source_region& region) {
  if (!region.begin) return path;
  return fmt::format("{}:{}:{}", path, region.begin.line, region.begin.column);
}

// `path` is for messages.
inline toml::table parse_toml(const std::string& text, const std::string& path) {
  // toml++ limits the nesting of values, but recurses for each part of a key without any limit.
  constexpr int kMostDots = 1000;
  int dots = 0;
  for (const char letter : text) {
    if (letter == '\n' || letter == ',') dots = 0;
    if (letter == '.' && ++dots > kMostDots) {
      fail("{}: a key or a value has over {} dots, which is the limit", path, kMostDots);
    }
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("{}: {}", origin_of(path, error.source()), error.description());
  }
}

inline toml::table read_toml(const std::string& path) {
  return parse_toml(read_to_end(path), path);
}

}  // namespace tenon
