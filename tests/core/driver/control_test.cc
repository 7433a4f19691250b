#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tenon/compile/compiler.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/verify/run_model.h"
#include "tenon/verify/verify.h"
#include "tests/core/driver/fake_machine.h"

namespace tenon::driver {
namespace {

using Values = std::vector<Value>;

Tensor integers(const Ints& values) {
  return Tensor::of(DType::I64, {std::ssize(values)}, {values.begin(), values.end()});
}

Value element(Value x, const Dim& index) { return slice_axis(x, 0, index, 1); }
Value is_below(Value x, double limit) { return operation(Op::Less, {x, scalar_like(x, limit)}); }

class ControlFlow : public testing::Test {
 protected:
  static constexpr std::array kSplits{"['cpu']", "['gpu']", "['gpu -refuses=add,less', 'cpu']",
                                      "['npu -refuses=mul,slice', 'gpu']"};

  Graph& graph() { return machine_.model.graph; }
  Value input(const Dim& size) { return graph().add_input("x", {DType::I64, {size}}); }
  void output(const Values& values) {
    for (const Value& value : values) {
      graph().add_output(fmt::format("y{}", graph().outputs().size()), value.id());
    }
  }

  void compile(const std::string& targets, const std::string& more = "") {
    machine_.calls = {};
    compile_model(machine_.context("targets = " + targets + '\n' + more), {.path = "model.fake"},
                  machine_.path("model.tenon"));
  }
  std::vector<Tensor> run(const Ints& x) {
    return run_model(serve::Model(machine_.context(""), machine_.path("model.tenon")),
                     {{"x", integers(x)}});
  }

  // Checks the evaluator, the text form and every split against the first output's values.
  void expect(const std::vector<std::pair<Ints, Ints>>& cases) {
    verify(graph());
    EXPECT_EQ(to_text(parse_graph(to_text(graph()))), to_text(graph()));
    for (const char* targets : kSplits) {
      compile(targets);
      for (const auto& [x, y] : cases) {
        const std::vector<Tensor> actual = run(x);
        EXPECT_THAT(actual[0].elements<int64_t>(), testing::ElementsAreArray(y)) << targets;
        EXPECT_EQ(actual, evaluate(graph(), {integers(x)})) << targets;
      }
    }
  }

  std::string step_kinds() {
    const auto program =
        nlohmann::json::parse(abi::describe_artifact(machine_.path("model.tenon")));
    std::string kinds;
    for (const auto& step : program["steps"]) kinds += step["kind"].get<std::string>() + ' ';
    return kinds;
  }

  LoopResults running_sum(Value x) {
    const Value zero = graph().add_constant(integers({0}));
    return repeat(graph(), {x.shape()[0], {zero}}, [&](const Dim& index, const Values& carried) {
      const Value sum = carried[0] + element(x, index);
      return LoopPass{{sum}, {sum}};
    });
  }

  FakeMachine machine_;
};

TEST_F(ControlFlow, ACountedLoopStacksAndCarries) {
  const LoopResults sums = running_sum(input(Symbol::named("n", {0, 8})));
  output({sums.stacked[0], sums.last[0]});
  expect({{{1, 2, 3, 4}, {1, 3, 6, 10}}, {{}, {}}, {{7}, {7}}});
}

TEST_F(ControlFlow, ACountedLoopOnADeviceCopiesNothingAndNeverWaits) {
  output(running_sum(input(8)).last);
  compile("['gpu']");
  EXPECT_EQ(step_kinds(), "copy copy set_dims set_dims launch launch swap jump copy ");
}

TEST_F(ControlFlow, CarriedValuesMayTradePlaces) {
  const Value x = input(2);
  const Dim count = set_dim(element(x, 0), Symbol::named("count", {0, 20}));
  const Value one = element(x, 1);
  output(repeat(graph(), {count, {one, one}}, [](const Dim&, const Values& pair) {
           return LoopPass{{pair[1], pair[0] + pair[1]}};
         }).last);
  expect({{{0, 1}, {1}}, {{10, 1}, {89}}});
  EXPECT_THAT(error_of([&] { run({21, 1}); }).second,
              testing::HasSubstr("the dim 'count' reached 21, outside its range 0..20"));
}

TEST_F(ControlFlow, ALoopEndsWhenItsDataSaysSoOrFailsAtItsBound) {
  const LoopHead head{kMostPasses, {input(1)}, {}, Symbol::named("steps", {0, 4})};
  output(repeat(graph(), head, [](const Dim&, const Values& carried) {
           const Value next = carried[0] * 2.0;
           return LoopPass{{next}, {next}, as_condition(is_below(next, 16))};
         }).stacked);
  expect({{{1}, {2, 4, 8, 16}}, {{9}, {18}}});
  EXPECT_THAT(error_of([&] { run({0}); }).second, testing::HasSubstr("'steps' reached 5"));
  EXPECT_THAT(error_of([&] { evaluate(graph(), {integers({0})}); }).second,
              testing::HasSubstr("'steps' is 5"));
}

TEST_F(ControlFlow, ACarriedValueMayGrow) {
  const Dim size = Symbol::named("size", {0, 12});
  const LoopHead head{9, {input(Symbol::named("n", {1, 3}))}, {{size}}};
  output(repeat(graph(), head, [&](const Dim&, const Values& carried) {
           const Value sum = reduce(Op::ReduceSum, carried[0], {0});
           return LoopPass{{concat({carried[0], sum}, 0)}, {}, 4 - size};
         }).last);
  expect({{{1}, {1, 1, 2, 4, 8}}, {{1, 2, 3}, {1, 2, 3, 6, 12}}});
}

TEST_F(ControlFlow, OnlyTheArmThatIsTakenRunsAndItsShapeIsTheResults) {
  const Value x = input(3);
  const Value first = element(x, 0);
  const auto within_x = [&] { return Values{gather(x, first, 0), x * x}; };
  output(branch(graph(), as_condition(is_below(first, 3)), within_x, [&] { return Values{x, x}; }));
  expect({{{2, 5, 6}, {6}}, {{3, 5, 6}, {3, 5, 6}}});
}

TEST_F(ControlFlow, BranchesMayHandEachOthersResultsOn) {
  const Value x = input(1);
  const Dim is_small = as_condition(is_below(x, 3));
  Values pair{x, -x};
  for (int i = 0; i < 101; ++i) {
    pair =
        branch(graph(), is_small, [&] { return Values{pair[1], pair[0]}; }, [&] { return pair; });
  }
  output(pair);
  expect({{{1}, {-1}}, {{5}, {5}}});
}

TEST_F(ControlFlow, PluginsSeeNoControlFlow) {
  output(running_sum(input(4) * 3.0).stacked);
  compile("['gpu']", "[passes]\nenable = ['early']");
  EXPECT_EQ(std::ranges::count(machine_.calls.passes, "early"), 2);
  EXPECT_EQ(machine_.calls.builds.size(), 2);
  for (const auto& [target, region] : machine_.calls.builds) {
    for (NodeId id = 0; id < region.size(); ++id) {
      EXPECT_NE(class_of(region[id].op), OpClass::Control);
    }
  }
  EXPECT_THAT(run({1, 1, 1, 1})[0].elements<int64_t>(), testing::ElementsAre(3, 6, 9, 12));
}

TEST_F(ControlFlow, VerifyNamesTheLoopThatDiffers) {
  const Value x = input(4);
  graph().set_origin("/loop");
  const Value sums = running_sum(x).stacked[0];
  graph().set_origin("/after");
  output({-sums});
  const Verification result =
      verify_model(machine_.context("targets = ['cpu -breaks=add']"),
                   {.path = "model.fake", .samples = {{"x", integers({1, 2, 3, 4})}}}, {});
  ASSERT_TRUE(result.first_difference);
  EXPECT_EQ(result.first_difference->name, "/loop");
}

TEST_F(ControlFlow, TheVerifierRefusesAValueThatLeavesItsScope) {
  const Value x = input(1);
  Value inner;
  output(repeat(graph(), {3, {x}}, [&](const Dim&, const Values& carried) {
           return LoopPass{{inner = -carried[0]}};
         }).last);
  output({x + inner});
  EXPECT_THAT(error_of([&] { verify(graph()); }).second, testing::HasSubstr("outside its scope"));
}

// Adds nested loops and branches over i64[2], which read any value in scope.
class RandomProgram {
 public:
  RandomProgram(Graph& graph, unsigned seed) : graph_(graph), random_(seed) {}

  Values add(Values known, int depth) {
    for (int i = 0; i < 4; ++i) {
      const auto any = [&] { return known[random_() % known.size()]; };
      const Values made = add_one(known, any(), any(), depth);
      known.insert(known.end(), made.begin(), made.end());
    }
    return {known.back(), known[random_() % known.size()]};
  }

 private:
  Values add_one(const Values& known, Value a, Value b, int depth) {
    const auto arm = [&] { return add(known, depth - 1); };
    switch (random_() % (depth > 0 ? 5 : 3)) {
      case 0: return {a + b};
      case 1: return {a * b + 1.0};
      case 2: return {a - b};
      case 3: return branch(graph_, parity(a), arm, arm);
      default: break;
    }
    const bool stops_early = random_() % 2 == 0;
    const auto body = [&](const Dim& index, const Values& carried) {
      Values inside = known;
      inside.insert(inside.end(), {carried[0], carried[1], carried[0] + dim_value(graph_, index)});
      const Values next = add(inside, depth - 1);
      return LoopPass{next, {next[1]}, stops_early ? parity(next[0]) : 1};
    };
    const LoopResults results = repeat(graph_, {parity(b) * 3, {a, b}}, body);
    const Value total = reshape(reduce(Op::ReduceSum, results.stacked[0], {0}), {2});
    return {results.last[1], total, results.last[0]};
  }

  static Dim parity(Value x) {
    return as_condition(operation(Op::And, {element(x, 0), scalar_like(x, int64_t{1})}));
  }

  Graph& graph_;
  std::mt19937 random_;
};

TEST_F(ControlFlow, RandomProgramsAgreeWithTheEvaluatorOnEverySplit) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    graph() = {};
    const Value x = input(2);
    output(RandomProgram(graph(), seed).add({x, graph().add_constant(integers({3, 4}))}, 2));
    verify(graph());
    compile(kSplits[seed % kSplits.size()]);
    for (const Ints& values : {Ints{1, 2}, Ints{2, 5}, Ints{7, 3}}) {
      ASSERT_EQ(run(values), evaluate(graph(), {integers(values)})) << to_text(graph());
    }
  }
}

TEST_F(ControlFlow, RandomProgramsThatOverwriteTheirOperandsAgreeWithTheEvaluator) {
  const std::array splits{"['cpu -overwrites=neg,add,sub,mul']",
                          "['gpu -overwrites=neg,add,sub,mul']",
                          "['gpu -overwrites=add -refuses=neg,sub', 'cpu -overwrites=neg,sub']"};
  for (unsigned seed = 0; seed < 90; ++seed) {
    graph() = {};
    const Value x = input(2);
    output(RandomProgram(graph(), seed).add({x, -x, graph().add_constant(integers({3, 4}))}, 2));
    compile(splits[seed % splits.size()]);
    for (const Ints& values : {Ints{1, 2}, Ints{2, 5}, Ints{7, 3}}) {
      ASSERT_EQ(run(values), evaluate(graph(), {integers(values)})) << seed << to_text(graph());
    }
  }
}

TEST_F(ControlFlow, ABranchMayChooseBetweenAValueAndItsUpdate) {
  for (const int form : {0, 1, 2, 3}) {
    graph() = {};
    const Value x = input(2);
    const Value old = -x;
    const Dim condition = as_condition(is_below(element(x, 0), 5));
    // The update is made before the branch or inside it, and is the first arm's or the second's.
    const Value early = old + x;
    std::function<Values()> keep = [&] { return Values{old}; };
    std::function<Values()> update = [&] { return Values{form < 2 ? early : old + x}; };
    if (form % 2 == 1) std::swap(keep, update);
    output({branch(graph(), condition, update, keep)[0] * x});
    for (const char* targets : {"['cpu -overwrites=add']", "['gpu -overwrites=add']"}) {
      compile(targets);
      for (const Ints& values : {Ints{1, 2}, Ints{7, 3}}) {
        EXPECT_EQ(run(values), evaluate(graph(), {integers(values)})) << form << targets;
      }
    }
  }
}

TEST_F(ControlFlow, ALoopThatOverwritesWhatItCarriesCopiesNothing) {
  const Value x = input(2);
  output({-repeat(graph(), {.count = 3, .initial = {-x}}, [&](const Dim&, const Values& carried) {
             return LoopPass{.next = {carried[0] + x}};
           }).last[0]});
  compile("['cpu -overwrites=add']");
  EXPECT_EQ(run({1, 2}), evaluate(graph(), {integers({1, 2})}));
  const auto described =
      nlohmann::json::parse(abi::describe_artifact(machine_.path("model.tenon")));
  EXPECT_EQ(described["copies"], 0);
}

// Follows one path through a program, and keeps track of which buffers still hold what was written.
class MemoryTrace {
 public:
  explicit MemoryTrace(const Variant& variant)
      : program_(variant.program),
        positions_(variant.buffers.positions),
        states_(positions_.size(), State::Unwritten) {}

  // A jump that may go either way goes at random, but no loop is skipped.
  void follow(std::mt19937& random) {
    for (size_t at = 0; at < program_.steps.size() && !testing::Test::HasFailure();) {
      const LinkedProgram::Step& step = program_.steps[at];
      const auto* jump = std::get_if<LinkedProgram::Jump>(&step);
      if (jump == nullptr) take(step);
      const bool jumps = jump != nullptr && !skips_a_loop(at, *jump) &&
                         (jump->condition == 1 || random() % 2 == 0);
      at += jumps ? jump->distance : 1;
    }
  }

 private:
  enum class State : uint8_t { Unwritten, Held, Lost };

  bool skips_a_loop(size_t at, const LinkedProgram::Jump& jump) const {
    if (jump.distance <= 1) return false;
    const auto* last = std::get_if<LinkedProgram::Jump>(&program_.steps[at + jump.distance - 1]);
    return last != nullptr && last->distance == 2 - jump.distance;
  }

  void take(const LinkedProgram::Step& step) {
    if (const auto* launch = std::get_if<LinkedProgram::Launch>(&step)) {
      for (const Program::Argument& argument : launch->arguments) {
        if (argument.written) write(argument.buffer);
      }
      if (launch->scratch) write(*launch->scratch);
      for (const Program::Argument& argument : launch->arguments) read(argument.buffer);
    } else if (const auto* copy = std::get_if<LinkedProgram::Copy>(&step)) {
      write(copy->destination);
      read(copy->source);
    } else if (const auto* dim = std::get_if<LinkedProgram::ReadDim>(&step)) {
      read(dim->source);
    } else if (const auto* swap = std::get_if<LinkedProgram::Swap>(&step)) {
      std::swap(positions_[swap->first], positions_[swap->second]);
      std::swap(states_[swap->first], states_[swap->second]);
    }
  }

  int64_t end_of(size_t buffer) const {
    return positions_[buffer]->offset + program_.buffers[buffer].bytes.bounds().max;
  }

  void write(size_t buffer) {
    for (size_t other = 0; other < states_.size(); ++other) {
      if (states_[other] == State::Held &&
          positions_[other]->allocation == positions_[buffer]->allocation &&
          std::max(positions_[other]->offset, positions_[buffer]->offset) <
              std::min(end_of(other), end_of(buffer))) {
        states_[other] = State::Lost;
      }
    }
    states_[buffer] = State::Held;
  }

  void read(size_t buffer) const {
    EXPECT_TRUE(states_[buffer] != State::Lost) << "buffer " << buffer << " was overwritten";
  }

  const LinkedProgram& program_;
  std::vector<std::optional<MemoryPlan::Position>> positions_;
  std::vector<State> states_;
};

class TracingCompiler : public compiler::Compiler {
  using Compiler::Compiler;

  void after_link(const Graph& graph, Variant& variant) override {
    Compiler::after_link(graph, variant);
    std::mt19937 random(graph.size());
    for (int path = 0; path < 4; ++path) MemoryTrace(variant).follow(random);
  }
};

TEST_F(ControlFlow, NoPathThroughARandomProgramOverwritesALiveBuffer) {
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    graph() = {};
    const Value x = input(2);
    output(RandomProgram(graph(), 100 + seed).add({x, -x}, 2));
    const abi::Context context =
        machine_.context(fmt::format("targets = {}", kSplits[seed % kSplits.size()]));
    TracingCompiler compiler(context, {});
    compiler.compile({machine_.model, compiler.resolve_variants(), machine_.path("model.tenon")});
  }
}

}  // namespace
}  // namespace tenon::driver
