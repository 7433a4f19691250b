#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "tenon/support/read_file.h"
#include "tests/core/runtime/sessions.h"

extern "C" int64_t count_allocations();

namespace tenon::test {
namespace {

using artifact::DimOp;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using enum ProgramBuilder::Slice;
using enum ProgramBuilder::Target;

// y = (a + hundreds on the device) + (b + b on the host).
ProgramBuilder on_both() {
  ProgramBuilder builder;
  const uint32_t there = builder.temporary(Gpu);
  const uint32_t back = builder.temporary(Host);
  const uint32_t twice = builder.temporary(Host);
  builder.copy(A, there);
  builder.add(Gpu, there, builder.hundreds(Gpu), there);
  builder.copy(there, back);
  builder.add(Cpu, B, B, twice);
  builder.add(Gpu, there, there, there);
  builder.copy(there, Y);
  builder.add(Cpu, back, twice, back);
  builder.copy(back, Y);
  return builder;
}

TEST_F(Sessions, RunAtAnySizeAfterTheModelAndItsFileAreGone) {
  abi::Session session(load(on_host()));
  std::filesystem::remove(root() + "/m.tenon");
  EXPECT_THAT(run(session, 3), ElementsAre(30, 36, 42));
  EXPECT_THAT(run(session, 1), ElementsAre(30));
  EXPECT_EQ(run(session, ProgramBuilder::kMost).back(), (255 + 265) * 3);
  EXPECT_EQ(increase("launches", [&] { run(session, 0); }), 0);
}

TEST_F(Sessions, OnlyAModelThatIsAskedToShareItsFileDependsOnIt) {
  ProgramBuilder builder;
  builder.add(Cpu, A, builder.hundreds(Host), Y);
  abi::Session copied(load(builder));
  const std::string path = root() + "/m.tenon";
  abi::Session shared({abi::Context(), path, R"({"mmap": true})"});
  // Linux shows a later write through a private mapping of the file.
  const float changed = 7;
  std::fstream(path)
      .seekp(artifact::kPageBytes)
      .write(reinterpret_cast<const char*>(&changed), sizeof changed);
  EXPECT_THAT(run(shared, 2), ElementsAre(7, 101));
  EXPECT_THAT(run(copied, 2), ElementsAre(0, 101));
  std::filesystem::resize_file(path, 0);
  EXPECT_THAT(run(copied, 2), ElementsAre(0, 101));
}

TEST_F(Sessions, ASealedFileIsSharedUnasked) {
  const std::string contents = serialize({on_host()});
  const int file = memfd_create("sealable", MFD_ALLOW_SEALING);
  ASSERT_EQ(::write(file, contents.data(), contents.size()), contents.size());
  const auto is_shared = [&] {
    const abi::Model model(abi::Context(), fmt::format("/proc/self/fd/{}", file));
    return read_to_end("/proc/self/maps").find("memfd:sealable") != std::string::npos;
  };
  EXPECT_FALSE(is_shared());
  fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK);
  EXPECT_TRUE(is_shared());
  close(file);
}

TEST_F(Sessions, DeviceWeightsAreUploadedOnceAndAllIsReleased) {
  const auto two_sessions = [&] {
    const abi::Model model = load(on_device());
    for (int i = 0; i < 2; ++i) {
      abi::Session session(model);
      EXPECT_THAT(run(session, 2), ElementsAre(10, 112));
    }
  };
  EXPECT_EQ(increase("writes", two_sessions), 1 + 2 * 2);
  EXPECT_EQ(increase("live", two_sessions), 0);
}

TEST_F(Sessions, ADeviceIsWaitedForOnlyWhenTheHostNeedsIt) {
  abi::Session session(load(on_both()));
  EXPECT_EQ(
      increase("synchronizations", [&] { EXPECT_THAT(run(session, 2), ElementsAre(20, 123)); }), 1);
}

TEST_F(Sessions, ASteadyRunAllocatesNothing) {
#ifdef TENON_SANITIZED
  // A sanitizer allocates in each new thread, whenever that gets to start.
  constexpr int kThreads = 1;
#else
  constexpr int kThreads = 3;
#endif
  for (const ProgramBuilder& builder : {on_host(), on_device(), on_both(), with_loop()}) {
    const abi::Model model = load(builder, kThreads);
    const int64_t at_first = count_allocations();
    abi::Session session(model);
    EXPECT_GT(count_allocations(), at_first) << "the count must see the runtime's allocations";
    Tensors small(5);
    Tensors large(200);
    const int64_t before = count_allocations();
    for (int i = 0; i < 20; ++i) {
      session.output_shapes(small.inputs);
      session.run(small.inputs, small.outputs);
      session.run(large.inputs, large.outputs);
    }
    EXPECT_EQ(count_allocations(), before);
  }
}

TEST_F(Sessions, AnOutputThatStepsSizeHasItsTrueShapeAfterTheRun) {
  abi::Session session(load(with_loop()));
  Tensors tensors(13, 1);
  EXPECT_EQ(session.output_shapes(tensors.inputs)[0].tensor.shape[0], 13);
  EXPECT_THAT(refusal([&] { session.result_shapes(); }), HasSubstr("there are no results"));

  for (int again = 0; again < 2; ++again) {
    session.run(tensors.inputs, tensors.outputs);
    EXPECT_EQ(session.result_shapes()[0].tensor.shape[0], 3);
    EXPECT_THAT(std::vector(tensors.y.begin(), tensors.y.begin() + 4), ElementsAre(3, 6, 12, -1));
  }
  run(session, 3);
  EXPECT_EQ(session.result_shapes()[0].tensor.shape[0], 0);
  EXPECT_THAT(refusal([&] { run(session, 250); }), HasSubstr("'passes' reached 61"));
  EXPECT_THAT(refusal([&] { session.result_shapes(); }), HasSubstr("there are no results"));
}

TEST_F(Sessions, SeveralRunAtOnce) {
  const abi::Model model = load(on_host());
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, first = 1000.0F * static_cast<float>(thread)] {
      abi::Session session(model);
      std::vector<float> expected;
      for (float i = 0; i < 200; ++i) expected.push_back((first + i + 10 + i) * 3);
      for (int i = 0; i < 200; ++i) ASSERT_EQ(run(session, 200, first), expected);
    });
  }
}

TEST_F(Sessions, AnEmbedderBringsItsOwnPool) {
  int64_t tasks_run = 0;
  TenonThreadPool pool{sizeof pool, &tasks_run, 5,
                       [](void* self, int64_t total, TenonTasks tasks, void* closure) {
                         *static_cast<int64_t*>(self) += total;
                         tasks(closure, 0, total, 4);
                       },
                       [](void*) {}};
  const abi::Model model = load(on_host());
  abi::Session session(model, &pool);
  EXPECT_THAT(run(session, 2), ElementsAre(30, 36));
  EXPECT_EQ(tasks_run, 2);
  const TenonThreadPool incomplete{sizeof incomplete};
  EXPECT_THAT(refusal([&] { abi::Session(model, &incomplete); }), HasSubstr("a thread pool needs"));
}

TEST_F(Sessions, DimsFollowTheArithmeticOfTheIr) {
  const std::vector<std::tuple<int64_t, DimOp, int64_t, float>> cases{
      {7, DimOp::FloorDiv, 2, 3}, {-7, DimOp::FloorDiv, 2, -4}, {-8, DimOp::FloorDiv, 2, -4},
      {7, DimOp::FloorDiv, 0, 0}, {-7, DimOp::Mod, 4, 1},       {7, DimOp::Mod, 0, 7},
      {-7, DimOp::Min, 2, -7},    {-7, DimOp::Max, 2, 2},       {-7, DimOp::Add, 2, -5}};
  for (const auto& [left, op, right, expected] : cases) {
    ProgramBuilder builder;
    builder.scale(A, Y, builder.dim({{DimOp::Constant, left}, {DimOp::Constant, right}, {op, 0}}));
    abi::Session session(load(builder));
    EXPECT_THAT(run(session, 1, 1), ElementsAre(expected)) << left << " and " << right;
  }
}

TEST_F(Sessions, OutputShapesFollowFromTheInputs) {
  ProgramBuilder builder;
  builder.program.outputs[0]->shape.push_back(
      builder.dim({{DimOp::Symbol, 0}, {DimOp::Constant, -2}, {DimOp::Add, 0}}));
  abi::Session session(load(builder));
  const auto shape = [&](int64_t n) {
    const TenonNamedTensor output = session.output_shapes(Tensors(n).inputs)[0];
    EXPECT_EQ(abi::name_of(output), "y");
    return std::vector(output.tensor.shape, output.tensor.shape + output.tensor.ndim);
  };
  EXPECT_THAT(shape(5), ElementsAre(5, 3));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(refusal([&] { shape(1); }),
              "the model cannot run with n = 1: 'y' would have a negative size");
  }
  EXPECT_THAT(shape(5), ElementsAre(5, 3));
}

TEST_F(Sessions, WrongTensorsAreRefusedWithTheFix) {
  const auto a = [](Tensors& t) -> DLTensor& { return t.inputs[1].tensor; };
  int64_t stride = 2;
  const std::vector<std::pair<std::function<void(Tensors&)>, const char*>> cases{
      {[](auto& t) { t.inputs[1].name = "A"; },
       "the model has no input named 'A'; its inputs are 'a', 'b'; did you mean 'a'?"},
      {[](auto& t) { t.inputs[1].name = "b"; }, "the input 'b' is given twice; give it once"},
      {[](auto& t) { t.inputs.pop_back(); },
       "the input 'a' is missing; give it as float32 of shape [n]"},
      {[&](auto& t) { a(t).dtype.bits = 64; },
       "the input 'a' has type float64, but the model wants float32; convert it to float32"},
      {[&](auto& t) { a(t).ndim = 0; },
       "the input 'a' has shape [], but the model wants [n]; reshape it from rank 0 to rank 1"},
      {[](auto& t) { t.shapes[A][0] = 300; },
       "the input 'a' has shape [300], but the model wants [n] with n from 0 to 256; resize it, "
       "or compile again with --dim n=0..300"},
      {[](auto& t) { t.shapes[B][0] = 3; },
       "the input 'b' has shape [3], but the model wants [n], and the input 'a' of shape [4] makes "
       "n 4; give "
       "sizes that agree"},
      {[&](auto& t) { a(t).data = nullptr; }, "the input 'a' has no data"},
      {[&](auto& t) { a(t).strides = &stride; },
       "the input 'a' is not dense and row-major; give a contiguous copy"},
      {[&](auto& t) { a(t).byte_offset = 1; },
       "the input 'a' is not aligned to 4 bytes; give an aligned copy"},
      {[&](auto& t) { a(t).device.device_type = kDLVulkan; },
       "the input 'a' is not in host memory; copy it there, since no target of the model takes "
       "tensors on device 0 of DLPack type 7"},
      {[](auto& t) { t.outputs.clear(); },
       "the output 'y' is missing; give it as float32 of shape [n]"},
      {[](auto& t) { t.shapes[Y][0] = 3; },
       "the output 'y' has shape [3], but these inputs give [4]; allocate it with that shape"},
      {[&](auto& t) { a(t).data = t.y.data() - 1; },
       "the output 'y' overlaps 'a'; give it memory of its own, or start it where one input "
       "starts"},
  };
  abi::Session session(load(on_host()));
  for (const auto& [spoil, message] : cases) {
    Tensors tensors(4);
    spoil(tensors);
    EXPECT_EQ(refusal([&] { session.run(tensors.inputs, tensors.outputs); }), message);
    EXPECT_THAT(tensors.y, testing::Each(-1));
    EXPECT_THAT(run(session, 2), ElementsAre(30, 36));
  }
}

TEST_F(Sessions, AFixedSizeIsChecked) {
  ProgramBuilder builder = on_host();
  builder.program.inputs[1]->shape = {builder.constant_dim(3)};
  abi::Session session(load(builder));
  EXPECT_THAT(refusal([&] { run(session, 4); }),
              AllOf(HasSubstr("'b' has shape [4], but the model wants [3]"), HasSubstr("--shape")));
}

TEST_F(Sessions, AFailedLaunchNamesItsStepAndLeavesNothingQueued) {
  ProgramBuilder builder = on_device();
  const uint32_t spare = builder.temporary(Gpu);
  builder.add(Gpu, spare, spare, spare).entry = 9;
  abi::Session session(load(builder));
  const auto fail_to_run = [&] {
    EXPECT_EQ(refusal([&] { run(session, 2); }),
              "the step 'add' of node '/node' failed: no such fake kernel");
  };
  EXPECT_EQ(increase("synchronizations", fail_to_run), 1);
}

TEST_F(Sessions, AProfileWaitsForEachStep) {
  abi::Session session(load(on_device()));
  Tensors tensors(2);
  Json steps;
  EXPECT_EQ(
      increase("synchronizations",
               [&] { steps = Json::parse(session.profile(tensors.inputs, tensors.outputs)); }),
      5);
  EXPECT_THAT(tensors.y, ElementsAre(10, 112));
  ASSERT_EQ(steps.size(), 5);
  EXPECT_EQ(steps[2].erase("nanoseconds"), 1);
  EXPECT_EQ(steps[2], Json::parse(R"({"kind": "launch", "label": "add", "origin": "/node",
                                      "target": "gpu", "runs": 1, "flops": 2, "bytes": 24,
                                      "tasks": 2})"));
}

}  // namespace
}  // namespace tenon::test
