// A child process in which plugins run, so that their crashes and hangs cost no more than it.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <functional>
#include <memory>

#include "tenon/serve/channel.h"

namespace tenon::serve {

// Says what is about to be done, such as "compiling", for the message if that never ends.
using Announce = std::function<void(std::string_view)>;

// The parent must have no other thread. No process that the child starts outlives this.
class Worker {
 public:
  enum class Printing : uint8_t { Shown, Kept };
  // The child exits once `work` returns.
  Worker(const std::function<void(const Channel&)>& work, Printing printing);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  const Channel& channel() const { return *channel_; }

  // Kills the child if it still runs. Unless it exited with success, this says how it ended, and
  // that it was at `activity`.
  std::optional<std::string> stop(std::string_view activity = "");
  // The last of what it wrote to its standard streams, if that is kept.
  std::string printed() const;

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> log_{nullptr, std::fclose};
  std::optional<Channel> channel_;
  pid_t child_ = -1;
};

// " while ACTIVITY", or nothing if there is none.
std::string during(std::string_view activity);

}  // namespace tenon::serve
