// A session as the C API gives it: one executor, at which threads take turns.
#pragma once

#include <atomic>
#include <list>
#include <thread>
#include <vector>

#include "tenon/runtime/session.h"

namespace tenon::runtime {

// Shapes are given in memory of the calling thread's, which no other thread's call and no run
// changes. A run therefore checks a caller's old shapes against the new ones, not against
// themselves.
class SharedSession {
 public:
  SharedSession(std::shared_ptr<const Model> model, const TenonThreadPool* pool);

  const artifact::ProgramT& program() const { return session_.program(); }

  Tensors output_shapes(Tensors inputs);
  void run(Tensors inputs, Tensors outputs, const RunOptions& options);
  Tensors result_shapes();
  // Calls `use` when no other thread has the session.
  void with(const std::function<void(Session&)>& use);

 private:
  class Turn;

  struct Answers {
    explicit Answers(const artifact::ProgramT& program) : wanted(program), results(program) {}

    std::thread::id thread;
    OutputShapes wanted;
    OutputShapes results;
  };
  // A thread's last run, for whose shapes it may yet ask.
  struct Run {
    std::thread::id thread;
    const void* first_output = nullptr;
    uint64_t shapes_version = 0;
  };

  Answers& answers_for_caller();
  void check_results_are_the_callers();

  // The generation of the process in which a call is in progress, or 0.
  std::atomic<uint32_t> taken_in_;
  std::atomic<std::thread::id> caller_;
  std::atomic<bool> have_calls_overlapped_;

  // The rest is for the thread whose turn it is.
  Session session_;
  std::list<Answers> answers_;
  std::vector<Run> runs_;
  // Those of the last run that succeeded, and how often they have changed.
  OutputShapes results_;
  uint64_t shapes_version_ = 0;
  bool has_last_run_succeeded_ = false;
};

}  // namespace tenon::runtime
