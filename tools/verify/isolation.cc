#include "tenon/verify/isolation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "tenon/abi/error.h"

namespace tenon::driver {
namespace {

using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

// The child sends records that end in a zero. Each starts with this, or with a Verdict as a digit.
constexpr char kAnnouncement = '>';

void check_call(bool succeeded) {
  if (!succeeded) fail("cannot start a process: {}", std::generic_category().message(errno));
}

[[noreturn]] void be_the_child(const Check& check, FILE* channel, FILE* log) {
  setpgid(0, 0);
  // In a group of its own it would miss the terminal's interrupt.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(fileno(log), STDOUT_FILENO);
  dup2(fileno(log), STDERR_FILENO);

  const auto send = [&](char tag, std::string_view text) {
    std::string record = tag + std::string(text);
    std::ranges::replace(record, '\0', ' ');
    std::fwrite(record.c_str(), record.size() + 1, 1, channel);
    std::fflush(channel);
  };
  Outcome outcome;
  try {
    outcome = check([&](std::string_view activity) { send(kAnnouncement, activity); });
  } catch (const std::exception& error) {
    outcome = {Verdict::Failed, error.what()};
  } catch (...) {
    outcome = {Verdict::Failed, "an exception crossed the plugin's boundary"};
  }
  send(static_cast<char>('0' + static_cast<int>(outcome.verdict)), outcome.message);
  // A plugin's destructors can crash too.
  send(kAnnouncement, "exiting");
  std::exit(0);
}

struct Received {
  std::string activity;
  std::optional<Outcome> outcome;
  // The start of a record.
  std::string pending;

  void add(std::string_view bytes) {
    for (const char byte : bytes) {
      if (byte != '\0') {
        pending += byte;
      } else if (const std::string record = std::exchange(pending, {});
                 record[0] == kAnnouncement) {
        activity = record.substr(1);
      } else {
        outcome = {static_cast<Verdict>(record[0] - '0'), record.substr(1)};
      }
    }
  }
};

// Whether the other end was closed in time.
bool receive(int channel, std::chrono::duration<double> timeout, const Watch& watch,
             Received& received) {
  constexpr double kMostSecondsAsleep = 0.2;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const std::chrono::duration<double> left = timeout - (std::chrono::steady_clock::now() - start);
    if (left.count() <= 0 || (watch && !watch(received.activity))) return false;
    pollfd waiting{channel, POLLIN, 0};
    if (poll(&waiting, 1,
             static_cast<int>(1000 * std::min(left.count(), kMostSecondsAsleep)) + 1) <= 0)
      continue;
    std::array<char, 4096> chunk{};
    const ssize_t count = read(channel, chunk.data(), chunk.size());
    if (count == 0) return true;
    if (count > 0) received.add({chunk.data(), static_cast<size_t>(count)});
  }
}

std::string last_part_of(FILE* log) {
  constexpr long kMostBytes = 4096;
  std::fseek(log, 0, SEEK_END);
  std::fseek(log, std::max(std::ftell(log) - kMostBytes, 0L), SEEK_SET);
  std::string text(kMostBytes, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), log));
  return text;
}

// `status` is absent if the child ran out of time.
Outcome interpret(const Received& received, std::optional<int> status, double seconds) {
  const std::optional<Outcome>& sent = received.outcome;
  const std::string activity = received.activity.empty() ? "" : " while " + received.activity;
  if (sent && (status == 0 || sent->verdict == Verdict::Failed)) return *sent;
  if (!status) {
    return {Verdict::Failed,
            fmt::format("it hung{}: there was no answer in {:g} s; if it is only slow, raise "
                        "--timeout",
                        activity, seconds)};
  }
  if (WIFSIGNALED(*status)) {
    return {Verdict::Failed,
            fmt::format("it crashed{}: {}", activity, strsignal(WTERMSIG(*status)))};
  }
  return {Verdict::Failed,
          fmt::format("it ended the process{}, with status {}", activity, WEXITSTATUS(*status))};
}

}  // namespace

Outcome run_isolated(const Check& check, std::chrono::duration<double> timeout,
                     const Watch& watch) {
  const Stream log(std::tmpfile(), std::fclose);
  std::array<int, 2> ends{};
  check_call(log && pipe2(ends.data(), O_CLOEXEC) == 0);
  const Stream reading(fdopen(ends[0], "r"), std::fclose);
  Stream writing(fdopen(ends[1], "w"), std::fclose);
  check_call(reading && writing);

  std::fflush(nullptr);
  const pid_t child = fork();
  check_call(child >= 0);
  if (child == 0) be_the_child(check, writing.get(), log.get());
  setpgid(child, child);
  writing.reset();

  Received received;
  const bool ended = receive(ends[0], timeout, watch, received);
  kill(-child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) check_call(errno == EINTR);

  Outcome outcome =
      interpret(received, ended ? std::optional(status) : std::nullopt, timeout.count());
  outcome.printed = last_part_of(log.get());
  outcome.timed_out = !ended;
  return outcome;
}

}  // namespace tenon::driver
