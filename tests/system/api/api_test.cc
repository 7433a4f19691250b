// The C++ APIs, and the parts of the C API that are there for an application's convenience.
#include <latch>
#include <numeric>
#include <thread>

#include "tenon/api/compile.h"
#include "tenon/sdk/frontend/control.h"
#include "tests/core/runtime/sandbox.h"

extern "C" int64_t count_allocations();

namespace tenon::test {

Result<std::vector<float>> run_on_zeros(const std::string& path);

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Sizes = std::vector<int64_t>;

// y = [x * w, x * w] for up to 8 rows, and whether each of `n` is positive.
Graph scaling() {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {Symbol::named("rows", {1, 8}), 2}});
  const Value n = graph.add_input("n", {DType::I64, {1}});
  graph.set_origin("scale");
  const Value scaled = x * graph.add_constant(Tensor::of(DType::F32, {2}, {2.0, 3.0}));
  graph.add_output("y", concat({scaled, scaled}, 0).id());
  graph.add_output("positive", operation(Op::Less, {scalar_like(n, int64_t{0}), n}).id());
  return graph;
}

void expect_failure(const Status& status, std::string_view words, TenonStatus code = TENON_FAILED) {
  EXPECT_EQ(status.code(), code);
  EXPECT_THAT(status.message(), HasSubstr(words));
}

class Api : public Sandbox {
 protected:
  Model load() const { return *compile_and_load(context_, scaling()); }

  Context context_ = *Context::create(R"({"settings": {"runtime": {"threads": 2}}})");
  const int64_t n_ = 5;
};

TEST_F(Api, EnqueuedRunsKeepStateOnADeviceUntilOneFails) {
  Graph graph;
  const Value sum = graph.add_input("sum", {DType::F32, {1}});
  const Value at = graph.add_input("at", {DType::I64, {1}});
  const Value next =
      sum + gather(graph.add_constant(Tensor::of(DType::F32, {2}, {10.0, 20.0})), at, 0);
  graph.add_output("next", next.id());
  graph.add_output("y", (-next).id());
  const Result<Model> model =
      compile_and_load(context_, graph, {.target = "vulkan", .state = {{"sum", "next"}}});
  if (model.code() == TENON_UNAVAILABLE) GTEST_SKIP() << model.message();
  Session session = *Session::create(*model);
  const Buffer y = *Buffer::create(*model, model->outputs()[0]);
  const auto enqueue = [&](const int64_t index) {
    return session.enqueue({{"at", &index, {1}}}, {y.view()});
  };
  const auto result = [&] {
    float value = 0;
    EXPECT_TRUE(session.wait().ok() && y.read(&value).ok());
    return value;
  };

  ASSERT_TRUE(enqueue(0).ok() && enqueue(1).ok());
  EXPECT_EQ(result(), -30);
  ASSERT_TRUE(enqueue(2).ok());
  expect_failure(session.wait(), "out of range");
  expect_failure(enqueue(0), "reset the session");
  ASSERT_TRUE(session.reset().ok() && enqueue(1).ok());
  EXPECT_EQ(result(), -20);
  expect_failure(session.enqueue({{"at", &n_, {1}}}, {y.view()}, &session), "has no streams");
}

TEST_F(Api, TheSignatureGivesNamesTypesShapesAndRanges) {
  const Model model = load();
  const TenonSignature& signature = model.signature();
  ASSERT_EQ(signature.size, sizeof signature);
  ASSERT_EQ(signature.input_count, 2);
  ASSERT_EQ(signature.output_count, 2);
  ASSERT_EQ(signature.dim_count, 1);
  EXPECT_STREQ(signature.dims[0].name, "rows");
  EXPECT_EQ(signature.dims[0].min, 1);
  EXPECT_EQ(signature.dims[0].max, 8);
  EXPECT_STREQ(signature.inputs[0].largest.name, "x");
  EXPECT_STREQ(signature.inputs[0].axes[0], "rows");
  EXPECT_EQ(signature.inputs[0].axes[1], nullptr);
  EXPECT_STREQ(signature.outputs[0].axes[0], "2*rows");
  EXPECT_EQ(signature.outputs[0].bytes, size_t{16} * 2 * sizeof(float));

  EXPECT_EQ(model.inputs()[0].shape, (Sizes{8, 2}));
  EXPECT_EQ(model.inputs()[0].data, nullptr);
  EXPECT_EQ(find_dtype(model.inputs()[1].dtype), DType::I64);
  EXPECT_EQ(model.outputs()[1].name, "positive");
  EXPECT_EQ(find_dtype(model.outputs()[1].dtype), DType::Bool);
}

// y = the first `n` of softmax(x) - x, for any number of rows of x.
Graph open_prefix() {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {Symbol::named("rows", {0, kMaxOpenSize}, 8)}});
  const Value n = graph.add_input("n", {DType::I64, {}});
  const Dim count = set_dim(n, Symbol::named("count", {0, kMaxOpenSize}, 8));
  require(graph, x.shape()[0] - count + 1, "has too few rows for {}", {count});
  graph.add_output("y", slice(softmax(x, 0) - x, {0}, {count}, {1}).id());
  return graph;
}

TEST_F(Api, AnOpenWorkspaceGrowsAndThenAllocatesNothing) {
  const Model model = *compile_and_load(context_, open_prefix());
  EXPECT_EQ(model.inputs()[0].shape, Sizes{-1});
  EXPECT_EQ(model.signature().outputs[0].bytes, SIZE_MAX);
  Session session = *Session::create(model);
  const std::vector<float> x(100'000);
  std::array<float, 8> y{};
  const TensorViews outputs{{"y", y.data(), {8}}};
  const auto allocations_for = [&](int64_t rows) {
    const TensorViews inputs{{"x", x.data(), {rows}}, {"n", &n_, {}}};
    const int64_t before = count_allocations();
    const bool has_run = session.run(inputs, outputs).ok();
    const int64_t made = count_allocations() - before;
    EXPECT_TRUE(has_run);
    EXPECT_FLOAT_EQ(y[4], 1.0F / static_cast<float>(rows));
    return made;
  };
  allocations_for(10);
  allocations_for(100'000);
  for (const int64_t rows : {100'000, 10, 777}) EXPECT_EQ(allocations_for(rows), 0) << rows;
}

TEST_F(Api, AnOutputThatTheRunSizesTakesRoomOrAnAllocator) {
  Session session = *Session::create(*compile_and_load(context_, open_prefix()));
  const std::vector<float> x(8);
  const TensorViews inputs{{"x", x.data(), {8}}, {"n", &n_, {}}};
  const TensorViews unsized = *session.output_shapes(inputs);
  ASSERT_EQ(unsized[0].shape, Sizes{-1});

  std::vector<float> y(4);
  expect_failure(session.run(inputs, {{"y", y.data(), {4}}}), "'y'");
  expect_failure(session.run(inputs, unsized), "'y'");
  TenonRunOptions options{sizeof options, nullptr,
                          [](void* self, size_t, const DLTensor* result) -> void* {
                            auto& room = *static_cast<std::vector<float>*>(self);
                            room.resize(result->shape[0]);
                            return room.data();
                          },
                          &y};
  ASSERT_TRUE(session.run(inputs, unsized, options).ok());
  EXPECT_EQ(y, std::vector<float>(5, 0.125));
  EXPECT_EQ((*session.result_shapes())[0].shape, Sizes{5});

  expect_failure(session.run({{"x", x.data(), {4}}, {"n", &n_, {}}}, unsized, options),
                 "has too few rows for 5");
  options.allocate = [](void*, size_t, const DLTensor*) -> void* { return nullptr; };
  expect_failure(session.run(inputs, unsized, options), "'y'");
}

TEST_F(Api, ASessionOutlivesItsModelAndRunsInTheCallersMemoryWithoutAllocating) {
  Session session = *Session::create(load());
  context_ = *Context::create();
  const std::array<float, 2> x{1, 10};
  const TensorViews inputs{{"n", &n_, {1}}, {"x", x.data(), {1, 2}}};
  TensorViews outputs = *session.output_shapes(inputs);
  ASSERT_EQ(outputs[0].shape, (Sizes{2, 2}));
  std::array<float, 4> y{};
  bool positive = false;
  outputs[0].data = y.data();
  outputs[1] = {"positive", &positive, {1}};

  const int64_t before = count_allocations();
  const Status status = session.run(inputs, outputs);
  EXPECT_EQ(count_allocations(), before);
  ASSERT_TRUE(status.ok()) << status.message();
  EXPECT_THAT(y, ElementsAre(2, 30, 2, 30));
  EXPECT_TRUE(positive);
  EXPECT_EQ((*session.result_shapes())[0].shape, (Sizes{2, 2}));
}

TEST_F(Api, ThreadsShareAModel) {
  constexpr int kThreads = 4;
  const Model model = load();
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int64_t rows = 1; rows <= kThreads; ++rows) {
    threads.emplace_back([&, rows] {
      Session session = *Session::create(model);
      start.arrive_and_wait();
      for (int run = 0; run < 200; ++run) {
        const std::vector<float> x(2 * rows, static_cast<float>(rows + run));
        std::vector<float> y(4 * rows);
        bool positive = false;
        ASSERT_TRUE(session
                        .run({{"x", x.data(), {rows, 2}}, {"n", &n_, {1}}},
                             {{"y", y.data(), {2 * rows, 2}}, {"positive", &positive, {1}}})
                        .ok());
        for (size_t i = 0; i < y.size(); ++i) ASSERT_EQ(y[i], x[0] * (i % 2 == 0 ? 2 : 3));
      }
    });
  }
}

TEST_F(Api, ThreadsShareASession) {
  Session session = *Session::create(load());
  std::vector<std::jthread> threads;
  for (int64_t rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([&, rows] {
      const std::vector<float> x(2 * rows, static_cast<float>(rows));
      const TensorViews inputs{{"x", x.data(), {rows, 2}}, {"n", &n_, {1}}};
      for (int run = 0; run < 2000; ++run) {
        TensorViews outputs = *session.output_shapes(inputs);
        std::vector<float> y(outputs[0].element_count());
        bool positive = false;
        outputs[0].data = y.data();
        outputs[1].data = &positive;
        ASSERT_TRUE(session.run(inputs, outputs).ok());
        ASSERT_EQ(y.at(4 * rows - 1), 3 * rows);
      }
    });
  }
}

TEST_F(Api, ACancellationEndsRunsAndCompilesUntilItIsReset) {
  Session session = *Session::create(load());
  std::array<float, 6> memory{};
  bool positive = false;
  const TensorViews inputs{{"x", memory.data(), {1, 2}}, {"n", &n_, {1}}};
  const TensorViews outputs{{"y", &memory[2], {2, 2}}, {"positive", &positive, {1}}};
  Cancellation cancellation;
  const CompileOptions options{.cancellation = &cancellation};
  cancellation.request();
  expect_failure(session.run(inputs, outputs, &cancellation), "cancelled", TENON_CANCELLED);
  expect_failure(compile_graph(context_, scaling(), "a.tenon", options), "cancelled",
                 TENON_CANCELLED);
  EXPECT_TRUE(std::filesystem::is_empty("."));
  cancellation.reset();
  EXPECT_TRUE(session.run(inputs, outputs, &cancellation).ok());
  EXPECT_TRUE(compile_graph(context_, scaling(), "a.tenon", options).ok());
}

TEST_F(Api, ARunsFailuresAreValuesAndLeaveTheSessionUsable) {
  Session session = *Session::create(load());
  std::array<float, 2> x{};
  std::array<float, 4> y{};
  std::array<double, 2> wide{};
  bool positive = false;
  const TensorView n{"n", &n_, {1}};
  const TensorViews inputs{{"x", x.data(), {1, 2}}, n};
  const TensorViews outputs{{"y", y.data(), {2, 2}}, {"positive", &positive, {1}}};
  expect_failure(session.run({n}, outputs), "the input 'x' is missing");
  expect_failure(session.run({{"x", wide.data(), {1, 2}}, n}, outputs), "has type float64");
  expect_failure(session.output_shapes({{"x", x.data(), {9, 2}}, n}), "rows from 1 to 8");
  expect_failure(session.run(inputs, {{"y", std::as_const(y).data(), {2, 2}}, outputs[1]}),
                 "the output 'y' is const");
  EXPECT_TRUE(session.run(inputs, outputs).ok());
}

TEST_F(Api, ACompilesFailuresAreValuesAndWriteNothing) {
  expect_failure(Context::create("{"), "no JSON object");
  expect_failure(run_on_zeros("absent.tenon"), "absent.tenon");
  expect_failure(compile_model(context_, {.path = "absent.onnx"}, "a.tenon"), "absent.onnx");
  expect_failure(compile_graph(context_, Graph(), "a.tenon"), "has no output");
  expect_failure(compile_and_load(context_, scaling(), {.target = "lvm"}), "did you mean 'llvm'");
  expect_failure(compile_graph(context_, scaling(), "a.tenon", {.report = "./a.tenon"}),
                 "the report and the artifact are both");
  expect_failure(compile_graph(context_, scaling(), "a.tenon", {.report = "absent/a.html"}),
                 "cannot write 'absent/a.html'");
  Graph twins = scaling();
  twins.add_output("y", 0);
  expect_failure(compile_graph(context_, twins, "a.tenon"), "named 'y'");
  EXPECT_TRUE(std::filesystem::is_empty("."));
}

TEST_F(Api, UsingAFailedResultSaysWhyItFailed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Model::load(context_, "absent.tenon")->inputs(), "failed call.*absent.tenon");
}

TEST_F(Api, AModelFileCompilesForTheTargetThatTheOptionsName) {
  set("TENON_TARGET", "no-such-target");
  const Result<CompileSummary> summary = compile_model(
      *Context::create(), {.path = DIGITS}, "d.tenon", {.target = "llvm", .report = "d.html"});
  ASSERT_TRUE(summary.ok()) << summary.message();
  EXPECT_THAT(summary->placement, HasSubstr("llvm: "));
  EXPECT_TRUE(std::filesystem::exists("d.html"));

  const std::vector<float> probabilities = *run_on_zeros("d.tenon");
  EXPECT_EQ(probabilities.size(), 10);
  EXPECT_NEAR(std::accumulate(probabilities.begin(), probabilities.end(), 0.0), 1, 1e-5);
}

TEST_F(Api, TheCApiTakesNullForAnErrorAndReusesAReleasedOne) {
  TenonModel* model = nullptr;
  EXPECT_EQ(tenon_model_load(context_.get(), "absent", nullptr, &model, nullptr), TENON_FAILED);
  EXPECT_EQ(tenon_context_config(context_.get(), nullptr), TENON_FAILED);
  EXPECT_EQ(tenon_function_call(context_.get(), "import.onnx", nullptr, 0, nullptr), TENON_FAILED);

  TenonResult error{};
  EXPECT_EQ(tenon_model_signature(nullptr, nullptr, &error), TENON_FAILED);
  EXPECT_EQ(error.value.kind, TENON_VALUE_BYTES);
  tenon_result_release(&error);
  EXPECT_EQ(error.value.kind, TENON_VALUE_NONE);
  tenon_result_release(&error);
}

}  // namespace
}  // namespace tenon::test
