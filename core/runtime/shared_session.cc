#include "tenon/runtime/shared_session.h"

#include <algorithm>
#include <chrono>

#include "tenon/abi/cancellation.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/sleep.h"

namespace tenon::runtime {

// A mutex would hang both in a forked child and on a call from within a run.
class SharedSession::Turn {
 public:
  explicit Turn(SharedSession& session, const TenonCancellation* cancellation = nullptr)
      : session_(session) {
    const uint32_t generation = ForkGuard::generation();
    for (uint32_t taken_in = 0; !session.taken_in_.compare_exchange_strong(taken_in, generation);
         taken_in = 0) {
      if (taken_in != generation) {
        fail("the session was in use when this process forked; create another from its model");
      }
      wait(cancellation);
    }
    session.caller_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    session_.caller_.store({}, std::memory_order_relaxed);
    session_.taken_in_ = 0;
    platform::wake_all(session_.taken_in_);
  }

 private:
  void wait(const TenonCancellation* cancellation) {
    if (session_.caller_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      fail("the session is called from within its own run; give that call another session");
    }
    session_.have_calls_overlapped_ = true;
    if (cancellation == nullptr)
      return platform::sleep_while(session_.taken_in_, ForkGuard::generation());
    if (is_requested(cancellation)) throw_cancelled();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  SharedSession& session_;
};

SharedSession::SharedSession(std::shared_ptr<const Model> model, const TenonThreadPool* pool)
    : session_(std::move(model), pool), results_(program()) {
  constexpr size_t kThreadsWithoutAllocating = 64;
  answers_.emplace_back(program());
  runs_.reserve(kThreadsWithoutAllocating);
}

Tensors SharedSession::output_shapes(Tensors inputs) {
  const Turn turn(*this);
  OutputShapes& answer = answers_for_caller().wanted;
  answer.assign(session_.output_shapes(inputs));
  return answer.tensors;
}

void SharedSession::run(Tensors inputs, Tensors outputs, const RunOptions& options) {
  const Turn turn(*this, options.cancellation);
  const std::thread::id caller = std::this_thread::get_id();
  const void* first_output = outputs.empty() ? nullptr : outputs[0].tensor.data;
  // Nobody can want the shapes of outputs that are overwritten, unless they were copied out by a
  // thread that shares the session.
  std::erase_if(runs_, [&](const Run& earlier) {
    return earlier.thread == caller || (!have_calls_overlapped_ && first_output != nullptr &&
                                        earlier.first_output == first_output);
  });
  has_last_run_succeeded_ = false;
  if (results_.assign(session_.run(inputs, outputs, options))) ++shapes_version_;
  runs_.push_back({caller, first_output, shapes_version_});
  has_last_run_succeeded_ = true;
}

void SharedSession::with(const std::function<void(Session&)>& use) {
  const Turn turn(*this);
  use(session_);
}

Tensors SharedSession::result_shapes() {
  const Turn turn(*this);
  check_results_are_the_callers();
  OutputShapes& answer = answers_for_caller().results;
  answer.assign(results_.tensors);
  return answer.tensors;
}

SharedSession::Answers& SharedSession::answers_for_caller() {
  const std::thread::id caller = std::this_thread::get_id();
  for (Answers& answers : answers_) {
    if (answers.thread == std::thread::id()) answers.thread = caller;
    if (answers.thread == caller) return answers;
  }
  Answers& added = answers_.emplace_back(program());
  added.thread = caller;
  return added;
}

// Threads that share the session each mean their own run. One that is handed the session, as a
// coroutine's next thread is, means the last.
void SharedSession::check_results_are_the_callers() {
  const auto own = std::ranges::find(runs_, std::this_thread::get_id(), &Run::thread);
  if (own == runs_.end() && (have_calls_overlapped_ || !has_last_run_succeeded_)) {
    fail("there are no results: there was no run, or the last one failed");
  }
  if (own != runs_.end() && own->shapes_version != shapes_version_) {
    fail(
        "another thread has run the session since this one did, with results of other shapes; "
        "give each thread a session of its own");
  }
  if (!have_calls_overlapped_ && own == runs_.end() && !runs_.empty()) runs_.pop_back();
}

}  // namespace tenon::runtime
