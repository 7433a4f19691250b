// C++ over TenonCancellation, for work that is many calls deep.
#pragma once

#include <utility>

#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"

namespace tenon {

// `cancellation` may be null.
inline bool is_requested(const TenonCancellation* cancellation) {
  return cancellation != nullptr && cancellation->is_requested(cancellation->self) != 0;
}

[[noreturn]] inline void throw_cancelled() { throw Error(TENON_CANCELLED, "it was cancelled"); }

namespace detail {

// It is no Error, so that code which recovers from those lets it pass.
struct Cancelled {};

// Each shared library has its own.
[[gnu::visibility("hidden")]] inline thread_local const TenonCancellation* current_cancellation =
    nullptr;

}  // namespace detail

// Runs `body`, in which check_cancellation() on this thread asks `cancellation`, unless it is null.
template <typename Body>
auto cancellable(const TenonCancellation* cancellation, const Body& body) {
  struct Restore {
    const TenonCancellation* outer;
    ~Restore() { detail::current_cancellation = outer; }
  } const restore{std::exchange(detail::current_cancellation, cancellation)};
  try {
    return body();
  } catch (const detail::Cancelled&) {
    throw_cancelled();
  }
}

// If that is requested, ends the innermost call of `cancellable` with TENON_CANCELLED.
inline void check_cancellation() {
  if (is_requested(detail::current_cancellation)) throw detail::Cancelled();
}

}  // namespace tenon
