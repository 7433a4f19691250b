// Running a vendor's compiler, or any other program, over files. It needs no library.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon::sdk {

struct Tool {
  // The program, which is looked for on the PATH, and any arguments that it always takes.
  std::vector<std::string> command;
  // For the message if it cannot be started: "compiles for the NPU" and "install npu-tools".
  std::string purpose;
  std::string fix;
};

struct ToolResult {
  bool succeeded = false;
  // Both of its streams.
  std::string printed;
};

// A private, temporary folder for a tool's files. Once a tool has been started, it goes even if the
// process is killed.
class ToolFolder {
 public:
  ToolFolder() {
    std::error_code error;
    const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
    if (error) fail("there is no folder for temporary files: {}; check TMPDIR", error.message());
    path_ = std::filesystem::absolute(parent / "tenon-tool-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) {
      fail("cannot make a folder in {}: {}; check TMPDIR", parent.string(), text_of(errno));
    }
  }
  ~ToolFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    if (lifeline_ < 0) return;
    // A forked child of the application may hold the socket too, so closing it would not do.
    ::send(lifeline_, "\n", 1, MSG_NOSIGNAL);
    ::close(lifeline_);
    while (waitpid(cleaner_, nullptr, 0) < 0 && errno == EINTR) continue;
  }
  ToolFolder(const ToolFolder&) = delete;
  ToolFolder& operator=(const ToolFolder&) = delete;

  std::string path(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

  // Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const {
    if (!(std::ofstream(path(name), std::ios::binary) << contents << std::flush)) {
      fail("cannot write {}: {}; check TMPDIR", path(name), text_of(errno));
    }
    return path(name);
  }

  std::string read(std::string_view name) const {
    const std::ifstream file(path(name), std::ios::binary);
    if (!file) fail("cannot read {}: {}", path(name), text_of(errno));
    std::ostringstream contents;
    contents << file.rdbuf();
    return std::move(contents).str();
  }

  // Waits for the tool. No shell sees the arguments. It is TENON_UNAVAILABLE if it cannot start.
  ToolResult run(const Tool& tool, std::vector<std::string> arguments) const {
    if (platform::is_privileged()) {
      unavailable("a set-uid process does not run {}, since its caller chooses the PATH",
                  tool.command[0]);
    }
    arguments.insert(arguments.begin(), tool.command.begin(), tool.command.end());
    std::vector<char*> pointers;
    for (std::string& argument : arguments) pointers.push_back(argument.data());
    pointers.push_back(nullptr);

    std::call_once(cleaner_started_, [this] { start_cleaner(); });
    const std::string log = write(kLog, "");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      unavailable("cannot run {}, which {}: {}; {}", arguments[0], tool.purpose, text_of(error),
                  tool.fix);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
      if (errno != EINTR) fail("cannot wait for {}: {}", arguments[0], text_of(errno));
    }
    return {status == 0, read(kLog)};
  }

 private:
  static constexpr std::string_view kLog = ".printed";

  static std::string text_of(int error) { return std::generic_category().message(error); }

  // A shell that removes the folder if this process ends without a word. It has a session of its
  // own, so that no signal to this process's group reaches it.
  void start_cleaner() const {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    const std::array<const char*, 5> words{"sh", "-c", R"(read -r _ || command -p rm -rf "$0")",
                                           path_.c_str(), nullptr};
    std::array<char*, 1> no_variables{};
    const int error = posix_spawn(&cleaner_, "/bin/sh", &actions, &attributes,
                                  const_cast<char* const*>(words.data()), no_variables.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    ::close(ends[0]);
    if (error == 0) {
      lifeline_ = ends[1];
    } else {
      ::close(ends[1]);
    }
  }

  std::string path_;
  mutable std::once_flag cleaner_started_;
  mutable pid_t cleaner_ = 0;
  mutable int lifeline_ = -1;
};

}  // namespace tenon::sdk
