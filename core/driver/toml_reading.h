// Reads TOML files, with errors that say where they are.
#pragma once

#include <toml++/toml.h>

#include <string>

#include "tenon/abi/error.h"

namespace tenon::driver {

inline std::string origin_of(const std::string& path, const toml::source_region& region) {
  return fmt::format("{}:{}:{}", path, region.begin.line, region.begin.column);
}

inline toml::table read_toml(const std::string& path) {
  try {
    return toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    fail("{}: {}", origin_of(path, error.source()), error.description());
  }
}

}  // namespace tenon::driver
