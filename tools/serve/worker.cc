#include "tenon/serve/worker.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "tenon/support/platform.h"

namespace tenon::serve {
namespace {

void check_start(bool succeeded) {
  if (!succeeded) fail("cannot start a process: {}", platform::last_error());
}

// An exception must not unwind into the frames that the child has of its parent.
[[noreturn]] void be_the_child(const std::function<void(const Channel&)>& work, int socket,
                               FILE* log) noexcept {
  setpgid(0, 0);
  // In a group of its own it would miss the terminal's interrupt.
  platform::die_with_parent();
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  if (log != nullptr) {
    dup2(fileno(log), STDOUT_FILENO);
    dup2(fileno(log), STDERR_FILENO);
  }
  // It stays open until the process ends, since a plugin's destructors can crash too.
  const Channel channel(socket, socket);
  work(channel);
  std::exit(0);
}

}  // namespace

Worker::Worker(const std::function<void(const Channel&)>& work, Printing printing) {
  if (printing == Printing::Kept) {
    log_.reset(std::tmpfile());
    check_start(log_ != nullptr);
  }
  const auto [parents, childs] = socket_pair();
  channel_.emplace(parents, parents);
  const Channel closed_in_the_parent(childs, childs);
  std::fflush(nullptr);
  child_ = fork();
  check_start(child_ >= 0);
  if (child_ == 0) {
    channel_.reset();
    be_the_child(work, childs, log_.get());
  }
  setpgid(child_, child_);
}

std::optional<std::string> Worker::stop(std::string_view activity) {
  const pid_t child = std::exchange(child_, -1);
  if (child < 0) return std::nullopt;
  kill(-child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return std::nullopt;
  if (WIFSIGNALED(status)) {
    return fmt::format("it crashed{}: {}", during(activity), strsignal(WTERMSIG(status)));
  }
  return fmt::format("it ended the process{}, with status {}", during(activity),
                     WEXITSTATUS(status));
}

std::string Worker::printed() const {
  constexpr long kMostBytes = 4096;
  if (!log_) return "";
  std::fseek(log_.get(), 0, SEEK_END);
  std::fseek(log_.get(), std::max(std::ftell(log_.get()) - kMostBytes, 0L), SEEK_SET);
  std::string last(kMostBytes, '\0');
  last.resize(std::fread(last.data(), 1, last.size(), log_.get()));
  return last;
}

std::string during(std::string_view activity) {
  return activity.empty() ? "" : fmt::format(" while {}", activity);
}

}  // namespace tenon::serve
