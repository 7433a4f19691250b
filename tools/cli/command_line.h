#pragma once

#include <functional>
#include <stdexcept>

namespace tenon::cli {

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Returns the work that the arguments ask for, which may be to print help. Throws UsageError.
std::function<void()> parse_command_line(int argc, const char* const* argv);

}  // namespace tenon::cli
