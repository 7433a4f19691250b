// The fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "grid.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <fstream>

#include "memory.h"
#include "rejection.h"

namespace tenon::emulator {
namespace {

constexpr size_t kStackSize = 64 << 10;
constexpr unsigned kMaxLanes = 64;
constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};

// By glibc's own longjmp: those of _FORTIFY_SOURCE and of the sanitizers object to another stack.
void switch_to(jmp_buf place) {
  static const auto jump =
      reinterpret_cast<void (*)(jmp_buf, int)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "_longjmp"));
  jump(place, 1);
}

// Where a thread has stopped.
struct Stop {
  enum class Kind { Start, Barrier, Collective, End } kind = Kind::Start;
  int line = 0;
  bool operator==(const Stop&) const = default;
};

// swapcontext makes a system call, so it only enters each stack once; longjmp does the switching.
struct Fiber {
  std::unique_ptr<Block> stack;
  jmp_buf start;
  jmp_buf resume;
  Extent local_id;
  Stop stop;
  void* record;
  Combine combine;
};

// Faults leave by longjmp, so nothing between `run_grid` and a kernel may own a resource.
struct Scheduler {
  std::array<Fiber, kMaxThreads> fibers;
  jmp_buf yield;
  sigjmp_buf abandon;
  Thread* thread;
  const std::function<void()>* run_thread;
  uint64_t workgroups_run;
  bool is_on_fiber;
  Status fault_status;
  const char* fault;
  int fault_line;
} scheduler;

[[noreturn]] void fail(Status status, const char* fault, int line = 0) {
  scheduler.fault_status = status;
  scheduler.fault = fault;
  scheduler.fault_line = line;
  siglongjmp(scheduler.abandon, 1);
}

[[noreturn]] void diverge(Stop one, Stop other) {
  const bool is_collective =
      one.kind == Stop::Kind::Collective || other.kind == Stop::Kind::Collective;
  fail(Status::LaunchFailed, is_collective ? "divergent subgroup operation" : "divergent barrier",
       std::max(one.line, other.line));
}

void on_signal(int signal) {
  if (signal == SIGFPE) fail(Status::LaunchFailed, "integer division that traps");
  fail(Status::IllegalAddress, signal == SIGSEGV || signal == SIGBUS
                                   ? "access out of bounds of a buffer"
                                   : "misaligned access, or index out of bounds of an array");
}

Fiber& current() { return scheduler.fibers[scheduler.thread->index]; }

void wait(Stop stop) {
  if (!scheduler.is_on_fiber) diverge(stop, {Stop::Kind::End});
  current().stop = stop;
  if (_setjmp(current().resume) == 0) switch_to(scheduler.yield);
}

void barrier(int line) { wait({Stop::Kind::Barrier, line}); }

void collective(void* record, Combine combine, int line) {
  current().record = record;
  current().combine = combine;
  wait({Stop::Kind::Collective, line});
}

void note_bank_conflict() {
  static const std::string log = setting("BANK_LOG", "");
  if (!log.empty())
    std::ofstream(log, std::ios::app) << "thread " << scheduler.thread->index << '\n';
}

void fiber_main() {
  _setjmp(current().start);
  (*scheduler.run_thread)();
  current().stop = {Stop::Kind::End};
  switch_to(scheduler.yield);
}

void enter_new_stack(Fiber& fiber) {
  fiber.stack = std::make_unique<Block>(kStackSize);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack->data(), .ss_size = kStackSize};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

// Runs the thread to its next stop.
void advance(unsigned index, bool may_wait) {
  Fiber& fiber = scheduler.fibers[index];
  scheduler.thread->index = index;
  scheduler.thread->local_id = fiber.local_id;
  scheduler.is_on_fiber = may_wait;
  if (!may_wait) {
    (*scheduler.run_thread)();
    fiber.stop = {Stop::Kind::End};
  } else if (_setjmp(scheduler.yield) == 0) {
    if (fiber.stack == nullptr) enter_new_stack(fiber);
    switch_to(fiber.stop.kind == Stop::Kind::Start ? fiber.start : fiber.resume);
  }
}

// Runs the lanes to a barrier or to their end.
Stop advance_subgroup(unsigned first, unsigned lanes, bool is_reversed) {
  const auto index = [&](unsigned i) { return first + (is_reversed ? lanes - 1 - i : i); };
  const Fiber& leader = scheduler.fibers[index(0)];
  while (true) {
    const bool is_starting = leader.stop.kind == Stop::Kind::Start;
    advance(index(0), true);
    // If the leader never waited, no lane may, and so none needs a stack of its own.
    const bool may_wait = !is_starting || leader.stop.kind != Stop::Kind::End;
    for (unsigned i = 1; i < lanes; ++i) {
      advance(index(i), may_wait);
      if (current().stop != leader.stop) diverge(current().stop, leader.stop);
    }
    if (leader.stop.kind != Stop::Kind::Collective) return leader.stop;
    std::array<void*, kMaxLanes> records;
    for (unsigned i = 0; i < lanes; ++i) records[i] = scheduler.fibers[first + i].record;
    leader.combine(records.data(), lanes);
  }
}

void run_workgroup(unsigned threads, unsigned width, bool is_reversed) {
  for (unsigned i = 0; i < threads; ++i) scheduler.fibers[i].stop = {};
  const unsigned subgroups = (threads + width - 1) / width;
  for (Stop common; common.kind != Stop::Kind::End;) {
    for (unsigned i = 0; i < subgroups; ++i) {
      const unsigned first = width * (is_reversed ? subgroups - 1 - i : i);
      const Stop stop = advance_subgroup(first, std::min(width, threads - first), is_reversed);
      if (i > 0 && stop != common) diverge(stop, common);
      common = stop;
    }
  }
}

Extent position(uint64_t index, Extent extent) {
  return {static_cast<unsigned>(index % extent.x),
          static_cast<unsigned>(index / extent.x % extent.y),
          static_cast<unsigned>(index / extent.x / extent.y)};
}

void run_workgroups(const Kernel& kernel, const Grid& grid) {
  const unsigned threads = volume(grid.group_size);
  for (unsigned i = 0; i < threads; ++i) {
    scheduler.fibers[i].local_id = position(i, grid.group_size);
  }
  for (uint64_t group = volume(grid.group_count); group-- > 0;) {
    scheduler.thread->group_id = position(group, grid.group_count);
    scheduler.thread->workgroup_serial = ++scheduler.workgroups_run;
    std::memset(scheduler.thread->dynamic_shared, kPoison, grid.dynamic_shared_bytes);
    for (const auto array : kernel.shared_arrays) std::memset(array.data(), kPoison, array.size());
    run_workgroup(threads, grid.subgroup_size, group % 2 == 1);
  }
}

// For as long as it lives, a kernel's fault is a rejection rather than the end of the process.
class SignalHandlers {
 public:
  SignalHandlers() {
    struct sigaction action = {};
    action.sa_handler = on_signal;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
  }
  ~SignalHandlers() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  }

 private:
  std::array<struct sigaction, kSignals.size()> previous_;
};

}  // namespace

void check_limits(const Grid& grid, unsigned max_threads, Extent max_groups) {
  const Extent count = grid.group_count;
  const uint64_t threads = volume(grid.group_size);
  require(threads > 0 && volume(count) > 0, Status::InvalidValue, "the grid is empty");
  require(threads <= std::min(max_threads, kMaxThreads), Status::InvalidValue,
          "{} threads exceed the limit of {}", threads, std::min(max_threads, kMaxThreads));
  require(count.x <= max_groups.x && count.y <= max_groups.y && count.z <= max_groups.z,
          Status::InvalidValue, "{} x {} x {} workgroups exceed the limit", count.x, count.y,
          count.z);
}

void run_grid(const Kernel& kernel, const Grid& grid, const std::function<void()>& run_thread) {
  scheduler.run_thread = &run_thread;
  scheduler.thread = kernel.entry->thread;
  const Block dynamic_shared(grid.dynamic_shared_bytes);
  *scheduler.thread = {.group_size = grid.group_size,
                       .group_count = grid.group_count,
                       .subgroup_size = grid.subgroup_size,
                       .dynamic_shared = reinterpret_cast<unsigned char*>(dynamic_shared.data()),
                       .note_bank_conflict = note_bank_conflict,
                       .barrier = barrier,
                       .collective = collective};
  const SignalHandlers handlers;
  if (sigsetjmp(scheduler.abandon, 1) == 0) return run_workgroups(kernel, grid);

  const Extent group = scheduler.thread->group_id;
  const int line = scheduler.fault_line;
  throw Rejection(scheduler.fault_status,
                  fmt::format("{}{}, in thread {} of workgroup ({}, {}, {}) of {}", scheduler.fault,
                              line > 0 ? fmt::format(" at line {}", line) : "",
                              scheduler.thread->index, group.x, group.y, group.z, kernel.name));
}

}  // namespace tenon::emulator
