// Living with the interpreter: its lock, its signals and its exit.
#pragma once

#include <cxxabi.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>

#include "bindings.h"
#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"

namespace tenon::python {

// Makes the interpreter's exit cancel the work of daemon threads and wait for it, since the
// libraries that they are in are about to be torn down. If one does not stop soon, the process
// ends without tearing them down.
void stop_work_at_exit();

[[noreturn]] void park_this_thread();

// Runs `body`, which may wait for the interpreter's lock. Before 3.14, Python unwinds the stack of
// a daemon thread that asks for the lock while the process exits, which would abort it. Later
// versions park the thread, as this does.
template <typename Body>
auto parking_at_exit(const Body& body) {
  try {
    return body();
  } catch (const __cxxabiv1::__forced_unwind&) {
    park_this_thread();
  }
}

// Lets other Python threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  bool was_at_work_;
  PyThreadState* state_;
};

// Holds the interpreter's lock for as long as it lives, on any thread.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_at_work_;
  PyGILState_STATE state_;
};

// Set from any thread, to end the runs that watch it.
struct Flag {
  std::atomic<bool> is_set;
};

// Cancels one call's work when its flag is set, when a signal's handler raises an exception, as
// that of Ctrl-C does, or when the interpreter exits. It is made and destroyed with the
// interpreter's lock.
class Interruption {
 public:
  explicit Interruption(const Flag* flag = nullptr) : flag_(flag) {}
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // Runs `body(cancellation)`, and then raises what a handler raised in the meantime.
  template <typename Body>
  auto watch(const Body& body) {
    try {
      auto result = body(&cancellation_);
      if (!raised_) return result;
    } catch (const Error&) {
      if (!raised_) throw;
    }
    throw std::move(*raised_);
  }

 private:
  static int is_requested(void* self);
  void run_signal_handlers();

  const Flag* flag_;
  TenonCancellation cancellation_{sizeof cancellation_, this, is_requested};
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> is_cancelled_;
  // These two are the caller's.
  std::optional<std::chrono::nanoseconds> next_check_;
  std::optional<nb::python_error> raised_;
};

// An owner that may be dropped on any thread.
std::shared_ptr<const void> share(nb::object object);

}  // namespace tenon::python
