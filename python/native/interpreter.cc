#include "interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace tenon::python {
namespace {

using namespace std::chrono_literals;

// A thread is at work while it runs Tenon's code without the interpreter's lock.
std::atomic<int> threads_at_work;
thread_local bool is_at_work = false;
std::atomic<bool> is_exiting;

// Returns what it was.
bool set_at_work(bool value) {
  const bool was = std::exchange(is_at_work, value);
  if (value != was) threads_at_work += value ? 1 : -1;
  return was;
}

// Good to a few milliseconds, and much quicker to read than steady_clock.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

void exit_at_once(int status, void* /*argument*/) {
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void stop_work_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { threads_at_work = is_at_work ? 1 : 0; });
  // By then no other thread can take the lock, so none can start work.
  Py_AtExit([] {
    is_exiting = true;
    const auto deadline = std::chrono::steady_clock::now() + 500ms;
    while (threads_at_work > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
    // Registered last, it runs before any library is torn down.
    if (threads_at_work > 0) on_exit(exit_at_once, nullptr);
  });
}

void park_this_thread() {
  set_at_work(false);
  for (;;) pause();
}

WithoutGil::WithoutGil() : was_at_work_(set_at_work(true)), state_(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() {
  set_at_work(was_at_work_);
  parking_at_exit([&] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() : was_at_work_(set_at_work(false)) {
  // Only the thread that ends the interpreter still has a state, and the lock.
  if (Py_IsInitialized() == 0 && (is_exiting || PyGILState_GetThisThreadState() == nullptr)) {
    park_this_thread();
  }
  state_ = parking_at_exit(PyGILState_Ensure);
}

WithGil::~WithGil() {
  set_at_work(was_at_work_);
  PyGILState_Release(state_);
}

int Interruption::is_requested(void* self) {
  auto& interruption = *static_cast<Interruption*>(self);
  if (interruption.is_cancelled_ || is_exiting) return 1;
  if (interruption.flag_ != nullptr && interruption.flag_->is_set) return 1;
  if (std::this_thread::get_id() == interruption.caller_) interruption.run_signal_handlers();
  return interruption.is_cancelled_ ? 1 : 0;
}

void Interruption::run_signal_handlers() {
  // Taking the lock from a busy thread costs 5 ms.
  constexpr auto kInterval = 200ms;
  const std::chrono::nanoseconds now = coarse_time();
  if (!next_check_) next_check_ = now + kInterval;
  if (now < *next_check_) return;
  next_check_ = now + kInterval;
  // Python runs handlers on the main thread alone.
  if (syscall(SYS_gettid) != getpid()) return;
  const WithGil gil;
  if (PyErr_CheckSignals() == 0) return;
  raised_.emplace();
  is_cancelled_ = true;
}

std::shared_ptr<const void> share(nb::object object) {
  return std::shared_ptr<PyObject>(object.release().ptr(), [](PyObject* held) {
    if (Py_IsInitialized() == 0) return;
    const WithGil gil;
    Py_DECREF(held);
  });
}

}  // namespace tenon::python
