#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/support/atomic_file.h"
#include "tenon/verify/run_model.h"
#include "tenon/verify/verify.h"
#include "tests/core/driver/fake_machine.h"

namespace tenon::driver {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

Tensor ramp(const Ints& shape, double start = -1) {
  std::vector<Scalar> values(element_count(to_dims(shape)).constant());
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + (static_cast<double>(i % 17) / 8);
  return Tensor::of(DType::F32, shape, values);
}

class Compile : public testing::Test {
 protected:
  Graph& graph() { return machine_.model.graph; }
  Value input(const Shape& shape = {4, 4}) { return graph().add_input("x", {DType::F32, shape}); }
  Value node(const std::string& origin, Op op, const std::vector<Value>& operands) {
    graph().set_origin(origin);
    return operation(op, operands);
  }
  void output(Value value) {
    graph().add_output(fmt::format("y{}", graph().outputs().size()), value.id());
  }

  // a -> b -> d and a -> c -> d.
  void diamond() {
    const Value a = node("/a", Op::Neg, {input()});
    const Value b = node("/side/b", Op::Sin, {a});
    output(node("/d", Op::Add, {b, node("/side/c", Op::Cos, {a})}));
  }

  std::string artifact() const { return machine_.path("model.tenon"); }
  Json described() const { return Json::parse(abi::describe_artifact(artifact())); }

  Summary compile(const std::string& config, const CompileOptions& options = {}) {
    machine_.calls = {};
    return compile_model(machine_.context(config), {.path = "model.fake"}, artifact(), options);
  }
  auto error(const std::string& config) {
    return error_of([&] { compile(config); });
  }

  void expect_right_outputs(const Tensor& x, const std::string& load_options = "{}") {
    const std::vector<Tensor> expected = evaluate(graph(), {x});
    const std::vector<Tensor> actual =
        run_model(serve::Model(machine_.context(""), artifact(), load_options), {{"x", x}});
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(compare("", expected[i], actual[i], {1e-5, 1e-6}).mismatches, 0) << "output " << i;
    }
  }

  // Compiles and runs. Gives each launch as "target:origin", and each copy as "copy".
  std::string steps(const std::string& config) {
    summary_ = compile(config);
    expect_right_outputs(ramp({4, 4}));
    std::string text;
    const Json program = described();
    for (const Json& step : program["steps"]) {
      text += text.empty() ? "" : " ";
      text += step["kind"] == "copy"
                  ? "copy"
                  : step["target"].get<std::string>() + ':' + step["origin"].get<std::string>();
    }
    return text;
  }

  Verification verify(const std::string& config) {
    return verify_model(machine_.context(config),
                        {.path = "model.fake", .samples = {{"x", ramp({4, 4})}}}, {});
  }

  FakeMachine machine_;
  Summary summary_;
};

TEST_F(Compile, OneDeviceCopiesOnlyInAndOut) {
  diamond();
  EXPECT_EQ(steps("targets = ['gpu', 'cpu']"), "copy gpu:/a gpu:/side/b gpu:/side/c gpu:/d copy");
  EXPECT_THAT(machine_.calls.claims, ElementsAre("gpu"));
  EXPECT_EQ(machine_.calls.builds.size(), 1);
  EXPECT_EQ(placement_summary(summary_),
            "gpu: 4 nodes in 4 kernels\ncpu: 0 nodes in 0 kernels\n2 copies in each run\n");
}

TEST_F(Compile, ADiamondSplitsWithoutACycleAndKeepsItsValuesOnTheDevice) {
  diamond();
  EXPECT_EQ(steps("targets = ['gpu -refuses=sin', 'cpu']"),
            "copy gpu:/a gpu:/side/c copy cpu:/side/b copy gpu:/d copy");
  EXPECT_THAT(placement_summary(summary_),
              AllOf(HasSubstr("gpu: 3 nodes in 3 kernels and 2 regions"),
                    HasSubstr("not on gpu: '/side/b': no sin here")));
}

TEST_F(Compile, TargetsOnTheHostShareMemory) {
  diamond();
  EXPECT_EQ(steps("targets = ['library -refuses=sin', 'cpu']"),
            "library:/a library:/side/c cpu:/side/b library:/d");
}

TEST_F(Compile, AValueCrossesToTheHostOnceForAllItsReaders) {
  diamond();
  EXPECT_EQ(steps("targets = ['npu -refuses=neg,cos,add', 'cpu -refuses=neg', 'gpu']"),
            "copy gpu:/a copy copy npu:/side/b cpu:/side/c copy cpu:/d");
}

TEST_F(Compile, TheLongerChainOfRegionsGoesFirst) {
  const Value x = input();
  const Value lone = node("lone", Op::Neg, {x});
  output(node("sum", Op::Add, {lone, node("sin", Op::Sin, {x})}));
  EXPECT_EQ(steps("targets = ['library -refuses=sin', 'cpu']"), "cpu:sin library:lone library:sum");
  EXPECT_EQ(machine_.calls.builds.size(), 2);
}

TEST_F(Compile, PinsSelectByNameOrByOperator) {
  diamond();
  machine_.model.operators = {{"/side/b", "Sine"}};
  const std::string pin = "targets = ['library', 'cpu']\n[[pin]]\ntarget = 'cpu'\n";
  EXPECT_EQ(steps(pin + "nodes = '/side/*'"), "library:/a cpu:/side/b cpu:/side/c library:/d");
  EXPECT_THAT(
      summary_.variants[0].refusals,
      ElementsAre(FieldsAre("library", "pinned to cpu", ElementsAre("/side/b", "/side/c"))));
  EXPECT_EQ(steps(pin + "ops = ['Sine', 'add']"), "library:/a library:/side/c cpu:/side/b cpu:/d");
  EXPECT_EQ(steps(pin + "ops = ['Sine', 'add']\nnodes = '/?'"),
            "library:/a library:/side/b library:/side/c cpu:/d");
  EXPECT_EQ(steps(pin + "nodes = '/a'\n[[pin]]\nnodes = '*'\ntarget = 'library'"),
            "cpu:/a library:/side/b library:/side/c library:/d");
  EXPECT_THAT(summary_.warnings, IsEmpty());
  EXPECT_THAT(compile(pin + "nodes = '/nothing'").warnings,
              ElementsAre(AllOf(HasSubstr("tenon.toml:3:"), HasSubstr("selects no node"))));
}

TEST_F(Compile, APinIsNeverIgnored) {
  diamond();
  const std::string pin = "\n[[pin]]\nnodes = '/a'\ntarget = 'gpu'";
  EXPECT_THAT(error("targets = ['cpu']" + pin),
              Pair(TENON_FAILED, HasSubstr("'gpu', which is not listed")));
  EXPECT_THAT(error("targets = ['cpu', 'gpu -refuses=neg']" + pin),
              Pair(TENON_FAILED, HasSubstr("cpu: pinned to gpu\n  gpu: no neg here\nPin it to")));
}

TEST_F(Compile, APinnedSoftmaxIsNotMergedIntoAttention) {
  const Value x = input();
  const Value scores = node("scores", Op::MatMul, {x, transpose_matrix(x)});
  graph().set_origin("softmax");
  output(node("mix", Op::MatMul, {softmax(scores, 1), x}));
  EXPECT_EQ(steps("targets = ['library', 'cpu']"), "library:mix");
  EXPECT_THAT(steps("targets = ['library', 'cpu']\n[[pin]]\nops = ['Softmax']\ntarget = 'cpu'"),
              HasSubstr("library:scores cpu:softmax library:mix"));
}

TEST_F(Compile, ATargetGetsADecompositionOnlyIfItTakesAllOfIt) {
  const Value x = input();
  graph().set_origin("n");
  output(attention(x, x, x, scalar_like(x, 0.5), std::nullopt));
  EXPECT_THAT(steps("targets = ['library -refuses=attention,softmax', 'cpu']"),
              testing::Not(HasSubstr("cpu")));
  EXPECT_EQ(summary_.variants[0].targets[0].kernels, 9);
  EXPECT_EQ(steps("targets = ['library -refuses=attention,softmax,exp', 'cpu']"), "cpu:n");
  EXPECT_EQ(summary_.variants[0].refusals.at(0).reason,
            "no attention here; nor does it take the exp of its decomposition: no exp here");
}

TEST_F(Compile, AGroupGoesTogetherOrNotAtAll) {
  diamond();
  EXPECT_EQ(steps("targets = ['library -fuses=add', 'cpu']\n[[pin]]\nnodes = '/d'\ntarget = 'cpu'"),
            "library:/a library:/side/c cpu:/side/b cpu:/d");
  // The group of b and d waits for c.
  EXPECT_EQ(steps("targets = ['library -fuses=add -refuses=cos', 'cpu']"),
            "library:/a cpu:/side/c library:/side/b library:/d");
  // That of a, b and d would have c in its middle.
  EXPECT_EQ(steps("targets = ['library -fuses=sin,add -refuses=cos', 'cpu']"),
            "cpu:/a cpu:/side/b cpu:/side/c cpu:/d");
}

TEST_F(Compile, GroupsThatReadEachOtherShareARegion) {
  const Value x = input();
  const Value a = node("a", Op::Neg, {x});
  const Value b = node("b", Op::Sin, {a});
  const Value c = node("c", Op::Add, {b, a});
  output(node("d", Op::Add, {a, c}));
  EXPECT_EQ(steps("targets = ['library -fuses=add', 'cpu']\npasses.opt-level = 0"),
            "library:a library:b library:c library:d");
  EXPECT_EQ(machine_.calls.builds.size(), 1);
}

TEST_F(Compile, ADeclinedRegionGoesToTheNextTarget) {
  diamond();
  EXPECT_EQ(steps("targets = ['library -refuses=sin -declines=add', 'cpu']"),
            "library:/a library:/side/c cpu:/side/b cpu:/d");
  EXPECT_THAT(placement_summary(summary_), HasSubstr("not on library: '/d': too hard after all"));
  EXPECT_EQ(
      std::ranges::count(machine_.calls.builds, "library", &std::pair<std::string, Graph>::first),
      2);
}

TEST_F(Compile, ANodeThatNoTargetTakesIsRefusedAndNothingIsLost) {
  diamond();
  machine_.write("model.tenon", "precious");
  EXPECT_THAT(
      error("targets = ['gpu -refuses=sin', 'npu -declines=sin']"),
      Pair(TENON_FAILED, HasSubstr("no target takes the node '/side/b' (sin, giving f32[4, 4])\n"
                                   "  gpu: no sin here\n  npu: too hard after all\nAdd a target")));
  EXPECT_EQ(machine_.read("model.tenon"), "precious");
  EXPECT_THAT(machine_.files_under(""),
              ElementsAre("model.tenon", "plugins/fake/plugin.toml", "tenon.toml"));
}

TEST_F(Compile, TheArtifactNeverReplacesAFileOfTheModel) {
  diamond();
  machine_.write("model.tenon", "weights");
  machine_.model.files = {machine_.path("./model.tenon")};
  EXPECT_THAT(error("targets = ['cpu']"), Pair(TENON_FAILED, HasSubstr("would replace")));
  EXPECT_EQ(machine_.read("model.tenon"), "weights");
}

TEST_F(Compile, AFileIsReplacedOnlyOnCommit) {
  machine_.write("out/file", "old");
  AtomicFile(machine_.path("out/file")).write("new", 3);
  EXPECT_EQ(machine_.read("out/file"), "old");
  EXPECT_THAT(machine_.files_under("out"), ElementsAre("file"));

  ASSERT_EQ(::symlink("file", machine_.path("out/link").c_str()), 0);
  write_file(machine_.path("out/link"), "new");
  EXPECT_EQ(machine_.read("out/file"), "new");
  EXPECT_THAT(error_of([&] { write_file(machine_.path("out"), ""); }),
              Pair(TENON_FAILED, HasSubstr("Is a directory")));
  EXPECT_THAT(error_of([&] { write_file(machine_.path("no/file"), ""); }),
              Pair(TENON_FAILED, HasSubstr("No such file")));
}

TEST_F(Compile, OutputsThatAreInputsConstantsOrRepeatsAreCopies) {
  const Value x = input();
  const Value y = node("y", Op::Neg, {x});
  for (const Value value : {x, y, y, graph().add_constant(ramp({3}))}) output(value);
  EXPECT_EQ(steps("targets = ['cpu']"), "cpu:y copy copy copy");
  EXPECT_EQ(machine_.calls.builds.at(0).second.outputs().size(), 1);
  EXPECT_EQ(steps("targets = ['gpu']"), "copy gpu:y copy copy copy copy");
}

TEST_F(Compile, ARegionMayUseADimThatItsInputsLack) {
  const Symbol n = Symbol::named("n", {1, 100});
  const Value total = reduce(Op::ReduceSum, input({n, 4}), {0});
  output(total + iota(graph(), {DType::F32, {n, 4}}, 0));
  compile("targets = ['gpu -refuses=reduce_sum', 'cpu']");
  EXPECT_EQ(described()["workspace_lower_bound_bytes"], (2 * 1600) + 16);
  for (const int64_t size : {1, 7, 100}) expect_right_outputs(ramp({size, 4}));
}

TEST_F(Compile, ScratchLivesForOneStep) {
  output(node("b", Op::Sin, {node("a", Op::Neg, {input()})}));
  compile("targets = ['cpu -scratch=640']");
  EXPECT_EQ(described()["workspace_bytes"], 64 + 640);
  EXPECT_THAT(error("targets = ['gpu -scratch=640']"),
              Pair(TENON_BUG, HasSubstr("scratch on a device")));
}

TEST_F(Compile, AllocationsSplitToFitADevice) {
  diamond();
  compile("targets = ['gpu -alignment=32 -max-allocation=130']");
  expect_right_outputs(ramp({4, 4}));
  std::vector<int64_t> sizes;
  const Json program = described();
  for (const Json& allocation : program["allocations"]) {
    if (allocation["device"] == "gpu") sizes.push_back(allocation["bytes"]);
  }
  EXPECT_THAT(sizes, ElementsAre(128, 64));
  EXPECT_THAT(error("targets = ['gpu -max-allocation=63']"),
              Pair(TENON_FAILED, HasSubstr("takes 64 bytes, but target gpu allows 63")));
  EXPECT_THAT(error("targets = ['gpu -alignment=0']"), Pair(TENON_FAILED, HasSubstr("positive")));
}

TEST_F(Compile, VariantsShareWeightsAndTheBytesAreAlwaysTheSame) {
  constexpr int64_t kBytes = int64_t{256} * 256 * 4;
  const Value a = node("a", Op::Mul, {input({256}), graph().add_constant(ramp({256, 256}))});
  output(node("b", Op::Add, {a, graph().add_constant(ramp({256, 256}))}));
  const std::string config =
      "variants = [['gpu'], ['library -refuses=add', 'cpu']]\npasses.opt-level = 0";
  EXPECT_LT(compile(config).artifact_bytes, kBytes + (kBytes / 8));
  const Json artifact = described();
  for (const Json& variant : artifact["variants"]) EXPECT_EQ(variant["constant_bytes"], kBytes);
  expect_right_outputs(ramp({256}), R"({"variant": 0})");
  expect_right_outputs(ramp({256}), R"({"variant": 1})");
  const std::string first = machine_.read("model.tenon");
  compile(config);
  EXPECT_TRUE(machine_.read("model.tenon") == first);
}

TEST_F(Compile, RandomGraphsRunRightHoweverTheyAreSplit) {
  const std::vector<std::string> kinds{"gpu", "library", "npu", "cpu"};
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    graph() = {};
    std::vector<Value> values{input({Symbol::named("n", {0, 5}), 4}),
                              graph().add_constant(ramp({4}))};
    std::string config =
        "targets = ['gpu -fuses=add -max-allocation=400', 'library -refuses=softmax', 'npu', "
        "'cpu']\n"
        "passes.opt-level = 0\n";
    for (int i = 0; i < 30; ++i) {
      const Value a = values[random() % values.size()];
      const Value b = values[values.size() - 1 - (random() % 2)];
      graph().set_origin(std::to_string(i));
      const std::array choices{a + b, operation(Op::Sin, {a - b}), softmax(b, b.rank() - 1)};
      values.push_back(choices[random() % choices.size()]);
      if (i == 29 || random() % 8 == 0) output(values.back());
      if (random() % 2 == 0)
        config +=
            fmt::format("[[pin]]\nnodes = '{}'\ntarget = '{}'\n", i, kinds[1 + (random() % 3)]);
    }
    compile(config);
    expect_right_outputs(ramp({seed % 6, 4}));
  }
}

TEST_F(Compile, AnOperandIsOverwrittenOnlyAtItsLastUse) {
  diamond();
  EXPECT_EQ(steps("targets = ['cpu -overwrites=neg,sin,cos,add']"),
            "copy cpu:/a copy cpu:/side/b cpu:/side/c cpu:/d");
}

TEST_F(Compile, APluginsPassRunsWhenItsTargetIsListedOrItIsEnabled) {
  diamond();
  const auto passes = [&](const std::string& config) {
    compile(config);
    return machine_.calls.passes;
  };
  EXPECT_THAT(passes("targets = ['npu']"), ElementsAre("early", "late"));
  EXPECT_THAT(passes("targets = ['cpu']"), IsEmpty());
  EXPECT_THAT(passes("targets = ['cpu']\npasses.enable = ['late']"), ElementsAre("late"));
  EXPECT_THAT(passes("targets = ['npu']\npasses.disable = ['late', 'gpu-tiling']"),
              ElementsAre("early"));
}

TEST_F(Compile, WhatNeedsNoModelIsCheckedBeforeTheImport) {
  EXPECT_THAT(error("variants = [['cpu'], ['missing']]"),
              Pair(TENON_UNAVAILABLE, HasSubstr("fake-codegen")));
  EXPECT_EQ(machine_.calls.imports, 0);
  EXPECT_THAT(error("targets = ['cpu']\npasses.disable = ['nothing']"),
              Pair(TENON_FAILED, HasSubstr("nothing")));
  EXPECT_EQ(machine_.calls.imports, 0);
}

TEST_F(Compile, TheExtensionPicksTheFormat) {
  diamond();
  EXPECT_EQ(import_model(machine_.context(""), {.path = "a.b/MODEL.FAKE"}).graph.size(), 5);
  EXPECT_EQ(machine_.calls.imports, 1);
  // Without one, each importer is first asked to describe the file.
  EXPECT_EQ(import_model(machine_.context(""), {.path = "a.fake/model"}).graph.size(), 5);
  EXPECT_EQ(machine_.calls.imports, 3);
  EXPECT_THAT(error_of([&] {
                import_model(machine_.context("plugins.disable = ['onnx']"), {.path = "a.onnx"});
              }),
              Pair(TENON_UNAVAILABLE, HasSubstr("onnx")));
}

TEST_F(Compile, DumpsStayInTheirFolders) {
  diamond();
  compile("targets = ['cpu -name=../x']\npasses.opt-level = 0",
          {machine_.path("dump/ir"), machine_.path("dump/code")});
  EXPECT_THAT(machine_.files_under("dump"),
              ElementsAre("code/000-.._x-region0-.._up.c", "code/001-.._x-region0-.._up.c",
                          "ir/000-imported.graph", "ir/001-remove-dead-code.graph",
                          "ir/002-.._x-region0.graph"));
}

TEST_F(Compile, VerifyNamesTheFirstNodeThatDiffers) {
  Value value = input();
  for (int i = 0; i < 20; ++i) {
    value = node(fmt::format("sum{}", i), Op::Add,
                 {value, node(fmt::format("wave{}", i), i % 7 == 6 ? Op::Cos : Op::Sin, {value})});
  }
  output(value);
  machine_.model.operators = {{"wave6", "Cosine"}};
  EXPECT_TRUE(verify("targets = ['gpu']").passed());

  const Verification result = verify("targets = ['gpu -breaks=cos']");
  EXPECT_FALSE(result.passed());
  ASSERT_TRUE(result.first_difference);
  EXPECT_EQ(result.first_difference->name, "wave6");
  EXPECT_EQ(result.first_difference->mismatches, 1);
  EXPECT_EQ(result.first_difference->index, (Ints{0, 1}));
  EXPECT_EQ(result.operation, "Cosine");
}

TEST(Comparison, OnlyFiniteFloatsHaveATolerance) {
  const auto mismatches = [](DType type, const std::vector<Scalar>& a,
                             const std::vector<Scalar>& b) {
    return compare("", Tensor::of(type, {2}, a), Tensor::of(type, {2}, b), {}).mismatches;
  };
  EXPECT_EQ(mismatches(DType::F32, {1000.0, 1.0}, {1000.9, 1.0009}), 0);
  EXPECT_EQ(mismatches(DType::F32, {1000.0, 1.0}, {1001.1, 1.0011}), 2);
  EXPECT_EQ(mismatches(DType::F32, {-3e38, 1.0}, {-3.001e38, 1.0}), 0);
  EXPECT_EQ(mismatches(DType::F32, {-3e38, 1.0}, {-3e38, 1.1}), 1);
  EXPECT_EQ(mismatches(DType::F64, {NAN, INFINITY}, {NAN, INFINITY}), 0);
  EXPECT_EQ(mismatches(DType::F32, {NAN, 1.0}, {1.0, NAN}), 2);
  EXPECT_EQ(mismatches(DType::F32, {INFINITY, 1.0}, {-INFINITY, 2.0}), 2);
  EXPECT_EQ(mismatches(DType::I64, {INT64_MAX, INT64_MIN}, {INT64_MAX - 1, INT64_MAX}), 2);
}

}  // namespace
}  // namespace tenon::driver
