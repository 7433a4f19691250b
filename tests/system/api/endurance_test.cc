// A compiled model under long use: many threads, many runs, many loads, and damage to its file.
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <random>
#include <string_view>
#include <thread>

#include "tenon/api/compile.h"
#include "tenon/support/read_file.h"
#include "tests/core/runtime/sandbox.h"

// Only a sanitizer's runtime defines this.
[[gnu::weak]] size_t sanitized_heap_bytes() asm("__sanitizer_get_current_allocated_bytes");

namespace tenon::test {
namespace {

using Matrix = std::vector<float>;

// Enough for the product to have several tasks.
constexpr int64_t kSide = 64;
constexpr const char* kArtifact = "model.tenon";

Matrix random_matrix(unsigned seed) {
  std::mt19937 engine(seed);
  Matrix matrix(kSide * kSide);
  for (float& element : matrix) element = std::uniform_real_distribution<float>(-1, 1)(engine);
  return matrix;
}

// y = sign * (x @ weights + mean(x)), with the sign in both the weights and the code.
Graph dense_layer(float sign) {
  std::vector<Scalar> weights;
  for (const double weight : random_matrix(99)) weights.emplace_back(sign * weight);
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {kSide, kSide}});
  const Value product =
      matmul(x, graph.add_constant(Tensor::of(DType::F32, {kSide, kSide}, weights)));
  const Value shift = broadcast(reshape(mean(x, {0, 1}), {1, 1}), {kSide, kSide});
  graph.add_output("y", (sign > 0 ? product + shift : product - shift).id());
  return graph;
}

// A session, with an input and room for its output.
class Runner {
 public:
  explicit Runner(const Model& model, unsigned seed = 0, const TenonThreadPool* pool = nullptr)
      : session_(*Session::create(model, pool)), x_(random_matrix(seed)) {}

  const Matrix& run() {
    const Status status = session_.run(inputs_, outputs_);
    EXPECT_TRUE(status.ok()) << status.message();
    return y_;
  }
  // Whether a run writes just these bits.
  bool gives(const Matrix& expected) {
    std::ranges::fill(y_, 0.0F);
    return bits(run()) == bits(expected);
  }

 private:
  static std::string_view bits(const Matrix& matrix) {
    return {reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(float)};
  }

  Session session_;
  Matrix x_;
  Matrix y_ = Matrix(kSide * kSide);
  TensorViews inputs_{{"x", x_.data(), {kSide, kSide}}};
  TensorViews outputs_{{"y", y_.data(), {kSide, kSide}}};
};

// What this process holds.
struct Holdings {
  Holdings() {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    resident_bytes = pages * sysconf(_SC_PAGESIZE);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line); ++mappings) {
      if (line.find(" r-xp ") != std::string::npos) ++code_mappings;
    }
    descriptors = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void* count) {
          ++*static_cast<int64_t*>(count);
          return 0;
        },
        &libraries);
  }

  int64_t resident_bytes = 0;
  int64_t mappings = 0;
  int64_t code_mappings = 0;
  int64_t descriptors = 0;
  int64_t libraries = 0;
};

// Repeats `body`, after a tenth as many times to warm up.
void expect_flat_memory(int times, const std::function<void()>& body) {
  for (int i = 0; i < times / 10; ++i) body();
  const Holdings before;
  for (int i = 0; i < times; ++i) body();
  const Holdings after;
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_EQ(after.libraries, before.libraries);
  if (&sanitized_heap_bytes != nullptr) {
    GTEST_SKIP() << "a sanitizer maps memory of its own, and holds back what is freed";
  }
  // A worker that starts late maps a heap, and touches its stack and its scratch.
  EXPECT_LE(after.mappings, before.mappings + 8);
  EXPECT_LE(after.resident_bytes, before.resident_bytes + (256 << 10));
}

class Endurance : public Sandbox {
 protected:
  Endurance() {
    compile(1);
    expected_ = Runner(load()).run();
  }

  void compile(float sign) const {
    const Status status = compile_graph(context_, dense_layer(sign), kArtifact);
    EXPECT_TRUE(status.ok()) << status.message();
  }
  Model load() const { return *Model::load(context_, kArtifact); }

  Context context_ = *Context::create(R"({"settings": {"runtime": {"threads": 2}}})");
  Matrix expected_;
};

TEST_F(Endurance, EightThreadsGetTheBitsThatOneDoes) {
  constexpr int kThreads = 8;
  const Model model = load();
  int64_t most_tasks = 0;
  const TenonThreadPool serial{sizeof serial, &most_tasks, 1,
                               [](void* self, int64_t count, TenonTasks tasks, void* closure) {
                                 auto& most = *static_cast<int64_t*>(self);
                                 most = std::max(most, count);
                                 tasks(closure, 0, count, 0);
                               },
                               [](void*) {}};
  std::vector<Matrix> expected;
  for (int seed = 0; seed < kThreads; ++seed)
    expected.push_back(Runner(model, seed, &serial).run());
  ASSERT_GT(most_tasks, 1) << "the model must have a parallel kernel";

  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < kThreads; ++seed) {
    threads.emplace_back([&, seed] {
      Runner runner(model, seed);
      start.arrive_and_wait();
      for (int run = 0; run < 10'000; ++run) ASSERT_TRUE(runner.gives(expected[seed])) << run;
    });
  }
}

TEST_F(Endurance, MemoryIsFlatOverManyRuns) {
  Runner runner(load());
  expect_flat_memory(100'000, [&] { runner.run(); });
  EXPECT_TRUE(runner.gives(expected_));
}

TEST_F(Endurance, MemoryIsFlatOverManyLoads) {
  expect_flat_memory(1'000, [&] { EXPECT_TRUE(Runner(load()).gives(expected_)); });
}

TEST_F(Endurance, ThreadsLoadAndUnloadAtOnce) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int i = 0; i < 50; ++i) ASSERT_TRUE(Runner(load()).gives(expected_));
    });
  }
}

TEST_F(Endurance, AModelHoldsItsCodeButNoLibraryOrDescriptor) {
  const Holdings before;
  {
    const Model model = load();
    EXPECT_EQ(Holdings().code_mappings, before.code_mappings + 1);
    EXPECT_EQ(Holdings().libraries, before.libraries);
    EXPECT_EQ(Holdings().descriptors, before.descriptors);
  }
  EXPECT_EQ(Holdings().code_mappings, before.code_mappings);
}

TEST_F(Endurance, ReplacingAnArtifactDoesNotDisturbTheModelThatItWas) {
  Runner first(load());
  {
    const std::jthread running([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(first.gives(expected_));
    });
    compile(-1);
  }
  Runner second(load());
  const Matrix& negated = second.run();
  for (size_t i = 0; i < negated.size(); ++i) ASSERT_NEAR(negated[i], -expected_[i], 1e-4);
  EXPECT_TRUE(first.gives(expected_));
}

TEST_F(Endurance, EveryTruncationIsRefused) {
  for (size_t size = std::filesystem::file_size(kArtifact); size-- > 0;) {
    std::filesystem::resize_file(kArtifact, size);
    const Status status = Model::load(context_, kArtifact);
    ASSERT_EQ(status.code(), TENON_FAILED) << size;
    ASSERT_THAT(status.message(), testing::HasSubstr(size == 0 ? "empty" : "truncated"));
  }
}

TEST_F(Endurance, AChangedByteIsRefusedOrHarmless) {
  const std::string whole = read_to_end(kArtifact);
  std::mt19937 engine(1);
  for (int trial = 0; trial < 1'000; ++trial) {
    std::string changed = whole;
    const size_t position = engine() % whole.size();
    changed[position] ^= static_cast<char>(1 + engine() % 255);
    const Result<Model> model = Model::load(context_, write("changed.tenon", changed));
    if (model.ok()) {
      ASSERT_TRUE(Runner(*model).gives(expected_)) << position;
    } else {
      ASSERT_EQ(model.code(), TENON_FAILED) << position;
      ASSERT_THAT(model.message(), testing::HasSubstr("changed.tenon"));
    }
  }
}

}  // namespace
}  // namespace tenon::test
