#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

#include "command_line.h"
#include "tenon/abi/error.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

enum class ExitStatus { Success = 0, Failed = 1, WrongUsage = 2, Unavailable = 3, Bug = 70 };

ExitStatus exit_status(const Error& error) {
  switch (error.status()) {
    case TENON_UNAVAILABLE: return ExitStatus::Unavailable;
    case TENON_BUG: return ExitStatus::Bug;
    default: return ExitStatus::Failed;
  }
}

ExitStatus report(ExitStatus status, std::string_view message) {
  print_message(fmt::format("error: {}", message));
  if (status == ExitStatus::Bug) {
    print_message("This is a bug in Tenon or a plugin. Please report it, with the command.");
  }
  return status;
}

ExitStatus execute(int argc, const char* const* argv) {
  try {
    parse_command_line(argc, argv)();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      fail("cannot write to standard output: {}", std::generic_category().message(errno));
    }
    return ExitStatus::Success;
  } catch (const UsageError& error) {
    return report(ExitStatus::WrongUsage, error.what());
  } catch (const Error& error) {
    return report(exit_status(error), error.what());
  } catch (const std::bad_alloc&) {
    return report(ExitStatus::Failed, "out of memory");
  } catch (const std::exception& error) {
    return report(ExitStatus::Bug, error.what());
  }
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) { return static_cast<int>(tenon::cli::execute(argc, argv)); }
