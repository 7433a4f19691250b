// A session in its process: shared by threads, cancelled, and inherited by a child.
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "tests/core/runtime/sessions.h"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A TenonCancellation that calls a function.
struct Asker {
  std::function<bool()> ask;
  TenonCancellation table{sizeof table, this,
                          [](void* self) { return static_cast<Asker*>(self)->ask() ? 1 : 0; }};
};

int64_t result_size(abi::Session& session) { return session.result_shapes()[0].tensor.shape[0]; }

// Whether `body` meets its expectations in a forked child, and does not hang.
bool passes_in_a_child(const std::function<void()>& body) {
  if (fork() == 0) {
    alarm(60);
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  wait(&status);
  return status == 0;
}

TEST_F(Sessions, ThreadsThatShareOneGetTheirOwnResults) {
  abi::Session session(load(on_host()));
  std::vector<std::jthread> threads;
  for (int n = 100; n < 104; ++n) {
    threads.emplace_back([&, n] {
      std::vector<float> expected;
      for (int i = 0; i < n; ++i) expected.push_back(static_cast<float>((n + i + 10 + i) * 3));
      for (int i = 0; i < 300; ++i) {
        Tensors tensors(n, static_cast<float>(n));
        tensors.outputs[0] = session.output_shapes(tensors.inputs)[0];
        tensors.outputs[0].tensor.data = tensors.y.data();
        session.run(tensors.inputs, tensors.outputs);
        ASSERT_EQ(tensors.y, expected);
      }
    });
  }
}

TEST_F(Sessions, AThreadIsNotGivenTheShapesOfAnothersRun) {
  abi::Session session(load(on_host()));
  Tensors mine(3);
  session.run(mine.inputs, mine.outputs);
  std::jthread([&] { run(session, 3); }).join();
  EXPECT_EQ(result_size(session), 3);

  session.run(mine.inputs, mine.outputs);
  EXPECT_EQ(result_size(session), 3);
  std::jthread([&] { run(session, 5); }).join();
  EXPECT_THAT(refusal([&] { result_size(session); }), HasSubstr("another thread has run"));
}

TEST_F(Sessions, OneMayBeHandedFromThreadToThread) {
  abi::Session session(load(on_host()));
  Tensors tensors(5);
  session.run(tensors.inputs, tensors.outputs);
  for (auto& shape : tensors.shapes) shape[0] = 4;
  std::jthread([&] { session.run(tensors.inputs, tensors.outputs); }).join();
  EXPECT_EQ(result_size(session), 4);
}

TEST_F(Sessions, ACallFromWithinARunIsRefused) {
  abi::Session session(load(on_host()));
  std::string message;
  Asker asker{[&] {
    message = refusal([&] { run(session, 1); });
    return false;
  }};
  Tensors tensors(2);
  session.run(tensors.inputs, tensors.outputs, &asker.table);
  EXPECT_THAT(message, HasSubstr("from within its own run"));
  EXPECT_THAT(tensors.y, ElementsAre(30, 36));
}

TEST_F(Sessions, ARunThatIsCancelledAtAnyStepLeavesTheSessionUsable) {
  abi::Session session(load(with_loop()));
  for (int steps = 0; steps < 20; ++steps) {
    Asker asker{[left = steps]() mutable { return left-- == 0; }};
    Tensors tensors(13, 1);
    EXPECT_EQ(refusal([&] { session.run(tensors.inputs, tensors.outputs, &asker.table); },
                      TENON_CANCELLED),
              "it was cancelled");
    session.run(tensors.inputs, tensors.outputs);
    EXPECT_THAT(std::vector(tensors.y.begin(), tensors.y.begin() + 3), ElementsAre(3, 6, 12));
  }
  const TenonCancellation incomplete{sizeof incomplete};
  EXPECT_THAT(refusal([&] { session.run({}, {}, &incomplete); }), HasSubstr("needs its size"));
}

// Another thread is in the middle of a run for as long as this lives.
class RunInProgress {
 public:
  explicit RunInProgress(abi::Session& session)
      : thread_([&] { session.run(tensors_.inputs, tensors_.outputs, &asker_.table); }) {
    started_.wait();
  }
  ~RunInProgress() { may_end_.count_down(); }

 private:
  std::latch started_{1};
  std::latch may_end_{1};
  Asker asker_{[this] {
    if (!started_.try_wait()) started_.count_down();
    may_end_.wait();
    return false;
  }};
  Tensors tensors_{2};
  std::jthread thread_;
};

TEST_F(Sessions, ARunThatWaitsForItsTurnCanBeCancelled) {
  abi::Session session(load(on_host()));
  const RunInProgress other(session);
  Asker asker{[left = 3]() mutable { return left-- == 0; }};
  EXPECT_EQ(refusal([&] { session.run({}, {}, &asker.table); }, TENON_CANCELLED),
            "it was cancelled");
}

TEST_F(Sessions, AChildRunsAndDestroysWhatItInherits) {
#ifdef TENON_SANITIZED
  GTEST_SKIP() << "a sanitizer does not support threads in the child of a process that has some";
#endif
  std::optional<abi::Model> model = load(on_host());
  std::optional<abi::Session> session(*model);
  run(*session, 200);
  EXPECT_TRUE(passes_in_a_child([&] {
    EXPECT_THAT(run(*session, 2), ElementsAre(30, 36));
    session.emplace(*model);
    EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")), 3);
    EXPECT_THAT(run(*session, 2), ElementsAre(30, 36));
    session.reset();
    model.reset();
  }));
}

TEST_F(Sessions, AChildIsRefusedASessionThatWasInUse) {
  abi::Session session(load(on_host()));
  const RunInProgress other(session);
  EXPECT_TRUE(passes_in_a_child([&] {
    EXPECT_THAT(refusal([&] { run(session, 2); }), HasSubstr("in use when this process forked"));
  }));
}

TEST_F(Sessions, AChildCallsNoDriverThatItsParentUsed) {
  std::optional<abi::Session> session(load(on_device(), 1));
  EXPECT_TRUE(passes_in_a_child([&] {
    const auto forked = HasSubstr("the fake driver was in use before this process forked");
    EXPECT_THAT(refusal([&] { run(*session, 2); }, TENON_UNAVAILABLE), forked);
    EXPECT_THAT(refusal([&] { load(on_device()); }, TENON_UNAVAILABLE), forked);
    EXPECT_EQ(increase("live", [&] { session.reset(); }), 0);
  }));
  EXPECT_THAT(run(*session, 2), ElementsAre(10, 112));
}

}  // namespace
}  // namespace tenon::test
