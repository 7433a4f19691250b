// The runner, and the passes that tidy a graph.
#include "tenon/abi/error.h"
#include "tenon/passes/passes.h"
#include "tests/core/passes/model.h"

namespace tenon {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Runner : public Model {
 protected:
  Runner() {
    const Value x = input({4});
    const Value probabilities = softmax(x * 1.0, 0);
    model_ = with_outputs({probabilities + -weights({4})});
  }

  std::vector<std::string> passes_run(PassOptions options) const {
    std::vector<std::string> names;
    options.after_pass = [&](const PassRecord& record, const Graph&) {
      names.push_back(record.name);
    };
    run_passes(model_, options);
    return names;
  }

  static ExtraPass idle_pass(const std::string& name, PassStage stage, bool on_by_default = true) {
    return {name, stage, [](const Graph& graph) { return graph; }, on_by_default};
  }

  Graph model_;
};

TEST_F(Runner, LevelsAddPasses) {
  EXPECT_THAT(passes_run({.opt_level = 0}), ElementsAre("remove-dead-code"));
  EXPECT_THAT(passes_run({.opt_level = 1}),
              AllOf(testing::Contains("simplify"), testing::Not(testing::Contains("fold-scales"))));
  EXPECT_THAT(passes_run({.opt_level = 2}), testing::IsSupersetOf(builtin_pass_names()));
  EXPECT_EQ(passes_run({.opt_level = 3}), passes_run({.opt_level = 2}));
  EXPECT_THAT([&] { passes_run({.opt_level = 4}); }, ThrowsMessage<Error>(HasSubstr("0 to 3")));
}

TEST_F(Runner, NamesOverrideTheLevel) {
  const auto result = [&](const PassOptions& options) {
    return operations_of(run_passes(model_, options));
  };
  EXPECT_EQ(result({}), "softmax add");
  EXPECT_EQ(result({.disable = {"simplify"}}), "mul softmax add");
  EXPECT_EQ(result({.opt_level = 0, .enable = {"simplify"}}), "softmax neg add");
  EXPECT_EQ(result({.enable = {"simplify"}, .disable = {"simplify"}}), "mul softmax add");
}

TEST_F(Runner, UnknownNameListsTheKnownOnes) {
  const auto names_all = ThrowsMessage<Error>(
      AllOf(HasSubstr("\"simplfy\""), HasSubstr("fold-constants"), HasSubstr("winograd")));
  EXPECT_THAT([&] { passes_run({.disable = {"simplfy"}, .target_pass_names = {"winograd"}}); },
              names_all);
  EXPECT_THAT([&] { passes_run({.enable = {"simplfy"}, .target_pass_names = {"winograd"}}); },
              names_all);
  EXPECT_EQ(passes_run({.disable = {"winograd"}, .target_pass_names = {"winograd"}}),
            passes_run({}));
}

TEST_F(Runner, ExtraPassesRunAtTheirStages) {
  PassOptions options{.opt_level = 0,
                      .extra_passes = {idle_pass("late", parse_pass_stage("optimized")),
                                       idle_pass("optional", PassStage::Imported, false),
                                       idle_pass("early", parse_pass_stage("imported"))}};
  EXPECT_THAT(passes_run(options), ElementsAre("early", "remove-dead-code", "late"));
  options.enable = {"optional"};
  options.disable = {"late"};
  EXPECT_THAT(passes_run(options), ElementsAre("optional", "early", "remove-dead-code"));
  EXPECT_THAT([] { parse_pass_stage("middle"); }, ThrowsMessage<Error>(HasSubstr("imported")));
}

TEST_F(Runner, RefusesFaultyExtraPasses) {
  EXPECT_THAT([&] { passes_run({.extra_passes = {idle_pass("simplify", PassStage::Imported)}}); },
              ThrowsMessage<Error>(HasSubstr("two passes")));
  const ExtraPass erase{.name = "erase", .run = [](const Graph&) { return Graph(); }};
  EXPECT_THAT([&] { passes_run({.extra_passes = {erase}}); },
              ThrowsMessage<Error>(AllOf(HasSubstr("erase"), HasSubstr("inputs or outputs"))));
}

TEST_F(Runner, VerifiesOnRequest) {
  model_.add_output("y0", 0);
  EXPECT_EQ(run_passes(model_, {}).outputs().size(), 2);
  EXPECT_THAT([&] { run_passes(model_, {.verify = true}); },
              ThrowsMessage<Error>(AllOf(HasSubstr("remove-dead-code"), HasSubstr("broken"))));
}

TEST_F(Runner, RecordsDescribeEachResult) {
  NodeId size = model_.size();
  const auto check = [&](const PassRecord& record, const Graph& graph) {
    EXPECT_EQ(record.nodes_before, size);
    size = graph.size();
    EXPECT_EQ(record.nodes_after, size);
  };
  EXPECT_EQ(run_passes(model_, {.after_pass = check}).size(), 4);
  EXPECT_EQ(size, 4);
}

TEST_F(Runner, TakesDeepGraphs) {
  Value x = input({2, 3});
  for (int i = 0; i < 2000; ++i) x = transpose_matrix(unary(Op::Sin, x));
  const Graph result = optimize(with_outputs({x}));
  EXPECT_EQ(count(result, Op::Sin), 2000);
  EXPECT_EQ(count(result, Op::Transpose), 0);
}

using LongChain = Model;

// Recursion along it would overflow the stack, and quadratic work would take hours.
TEST_F(LongChain, IsPrintedParsedOptimisedAndEvaluated) {
  constexpr int kLinks = 25'000;
  Value x = input({2, 3});
  for (int i = 0; i < kLinks; ++i) x = unary(Op::Sin, x);
  for (int i = 0; i < kLinks; ++i) x = transpose_matrix(x);
  for (int i = 0; i < kLinks; ++i) x = reshape(x, {x.shape()[1], x.shape()[0]});
  for (int i = 0; i < kLinks; ++i) x = slice_axis(x, 1, 2, 3, -1);
  const Graph parsed = parse_graph(to_text(with_outputs({x})));
  verify(parsed);
  const Graph result = run_passes(parsed, {});
  EXPECT_EQ(result.size(), 1 + kLinks);
  EXPECT_EQ(evaluate(result, inputs_), evaluate(parsed, inputs_));
}

using FoldConstants = Model;

TEST_F(FoldConstants, FoldsWeightsOfAnySize) {
  const Value prepared =
      reshape(transpose_matrix(weights({300, 400})) * weights({300}), {300, 400});
  const Graph result =
      apply(fold_constants, {input({400}) + cast(cast(prepared, DType::F64), DType::F32)});
  EXPECT_EQ(operations_of(result), "add");
  EXPECT_EQ(count(result, Op::Constant), 1);
}

TEST_F(FoldConstants, MakesNoLargeConstantOfSmallOnes) {
  EXPECT_EQ(operations_after(fold_constants, {iota(graph_, {DType::I64, {16, 16}}, 0)}), "");
  EXPECT_EQ(operations_after(fold_constants, {iota(graph_, {DType::I64, {300, 300}}, 0)}), "iota");
  EXPECT_EQ(operations_after(fold_constants, {broadcast(weights({300}), {300, 300})}), "broadcast");
  EXPECT_EQ(operations_after(fold_constants, {weights({300, 1}) * weights({300})}), "mul");
  Value doubled = weights({1000});
  for (int i = 0; i < 16; ++i) doubled = concat({doubled, doubled}, 0);
  EXPECT_EQ(count(fold_constants(with_outputs({doubled})), Op::Concat), 10);
}

TEST_F(FoldConstants, StopsWhenSmallResultsAddUp) {
  const Value byte = constant(DType::U8, {}, {int64_t{1}});
  std::vector<Value> outputs(1100);
  for (Value& output : outputs) output = broadcast(byte, {1 << 16});
  EXPECT_EQ(count(fold_constants(with_outputs(outputs)), Op::Broadcast), 1100 - 1024);

  // What is freed makes room again.
  Value chain = outputs[0];
  for (int i = 0; i < 1100; ++i) chain = -chain;
  EXPECT_EQ(operations_of(fold_constants(with_outputs({chain}))), "");
}

TEST_F(FoldConstants, LeavesSlowProductsAndSymbolicSizes) {
  const Value square = weights({700, 700});
  EXPECT_EQ(operations_of(fold_constants(with_outputs({matmul(square, square)}))), "matmul");
  const Dim n = Symbol::named("n", {1, 8});
  const Value x = input({n}, random_tensor({3}));
  EXPECT_EQ(operations_after(fold_constants, {x + slice_axis(weights({8}), 0, 0, n)}), "slice add");
}

TEST_F(FoldConstants, StoresATiedEmbeddingOnce) {
  const Value table = weights({300, 256});
  const Value tokens = input(Tensor::of(DType::I64, {1}, {int64_t{7}}));
  const Graph tied =
      apply(fold_constants, {matmul(gather(table, tokens, 0), transpose_matrix(table))});
  EXPECT_EQ(count(tied, Op::Constant), 1);
  EXPECT_EQ(operations_after(fold_constants, {matmul(input({1, 256}), transpose_matrix(table))}),
            "matmul");
}

TEST_F(FoldConstants, FreesEachWeightBeforeTheNextIsRead) {
  Graph graph;
  const std::array<float, 2> values{1, 2};
  std::array<float, 2> second{0, 0};
  // Freeing the first weight fills in the second, which its folded form then shows.
  graph.add_constant(
      {DType::F32, {2}, values.data(), std::shared_ptr<const void>(&values, [&](const void*) {
         second = values;
       })});
  graph.add_output("a", (-Value(graph, 0)).id());
  graph.add_output("b", (-graph.add_constant({DType::F32, {2}, second.data(), nullptr})).id());
  const std::vector<Tensor> outputs = evaluate(fold_constants(std::move(graph)), {});
  EXPECT_EQ(outputs[0], outputs[1]);
}

TEST_F(FoldConstants, AFailureNamesTheNode) {
  graph_.set_origin("/embed/Gather");
  const Graph graph =
      with_outputs({gather(weights({3}), constant(DType::I64, {}, {int64_t{3}}), 0)});
  EXPECT_THAT([&] { optimize(graph); },
              ThrowsMessage<Error>(AllOf(HasSubstr("/embed/Gather"), HasSubstr("out of range"))));
}

using MergeDuplicates = Model;

TEST_F(MergeDuplicates, MergesEqualWork) {
  const Value x = input({2, 2});
  const Value y = input({2, 2});
  EXPECT_EQ(operations_after(merge_duplicates, {relu(x + y), relu(y + x)}), "add max");
  EXPECT_EQ(operations_after(merge_duplicates, {x - y, y - x}), "sub sub");
  EXPECT_EQ(operations_after(merge_duplicates, {softmax(x, 0), softmax(x, 1)}), "softmax softmax");
  EXPECT_EQ(operations_after(merge_duplicates, {cast(x, DType::I32), cast(x, DType::U32)}),
            "cast cast");
}

TEST_F(MergeDuplicates, ComparesEveryBitOfConstants) {
  const auto ending_in = [&](double last) {
    std::vector<Scalar> values(1000, 1.0);
    values.back() = last;
    return constant(DType::F32, {1000}, values);
  };
  EXPECT_EQ(apply(merge_duplicates, {ending_in(kNan), ending_in(kNan)}).size(), 1);
  EXPECT_EQ(apply(merge_duplicates, {ending_in(0.0), ending_in(-0.0)}).size(), 2);
}

class Simplify : public Model {
 protected:
  std::string simplified(Value value) const { return operations_after(simplify, {value}); }

  Value indices(const Ints& shape, const Ints& values) {
    return constant(DType::I64, shape, {values.begin(), values.end()});
  }
};

TEST_F(Simplify, Identities) {
  const Value x = special_input();
  EXPECT_EQ(simplified(x * 1.0 + -0.0), "");
  EXPECT_EQ(simplified(x + 0.0), "add");
  EXPECT_EQ(simplified(binary(Op::Div, binary(Op::Sub, -(-x), 0), 1)), "");
  EXPECT_EQ(simplified(binary(Op::Max, binary(Op::Min, x, kInfinity), -kInfinity)), "");
  EXPECT_EQ(simplified(x * constant(DType::F32, {2, 1}, {1.0, 1.0})), "broadcast");
  EXPECT_EQ(simplified(binary(Op::Div, x, -8)), "mul");
  EXPECT_EQ(simplified(binary(Op::Div, x, 3)), "div");
  EXPECT_EQ(simplified(binary(Op::Div, x, 0x1p-140)), "div");
  EXPECT_EQ(simplified(binary(Op::Div, cast(x, DType::I32), 2)), "cast div");
}

TEST_F(Simplify, AssumesNothingFinite) {
  const Value x = special_input();
  EXPECT_EQ(simplified(x * 0.0), "mul");
  EXPECT_EQ(simplified(x - x), "sub");
  EXPECT_EQ(simplified(x / x), "div");
  EXPECT_EQ(simplified(operation(Op::Equal, {x, x})), "equal");
}

TEST_F(Simplify, Powers) {
  const Value x = special_input();
  EXPECT_EQ(simplified(binary(Op::Pow, x, 1)), "");
  EXPECT_EQ(simplified(binary(Op::Pow, x, 2)), "mul");
  EXPECT_EQ(simplified(binary(Op::Pow, x, 3)), "mul mul");
  EXPECT_EQ(simplified(binary(Op::Pow, x, -1)), "div");
  EXPECT_EQ(simplified(binary(Op::Pow, x * x + 1.0, 0.5)), "mul add sqrt");
  EXPECT_EQ(count(apply(simplify, {binary(Op::Pow, binary(Op::Pow, x, 0.5), -1)}), Op::Pow), 0);
  EXPECT_EQ(simplified(binary(Op::Pow, x, 2.5)), "pow");
}

TEST_F(Simplify, Conditions) {
  const Value x = special_input();
  const Value negative = binary(Op::Less, x, 0);
  EXPECT_EQ(simplified(select(binary(Op::Or, negative, 1), x, -x)), "");
  EXPECT_EQ(simplified(select(binary(Op::And, negative, 0), x, -x)), "neg");
  EXPECT_EQ(simplified(select(unary(Op::Not, binary(Op::And, negative, 1)), x, -x)),
            "less neg select");
  EXPECT_EQ(simplified(select(negative, x, x)), "");
  EXPECT_EQ(simplified(binary(Op::And, cast(x, DType::I32), 1)), "cast and");
}

TEST_F(Simplify, DoubleCastsOfEveryType) {
  const Value source = input(
      Tensor::of(DType::F64, {9}, {-3e9, -300.0, -1.0, 0.0, 0.1, 200.0, 16777217.0, 1e19, kNan}));
  int64_t merged = 0;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const Value x = input(evaluate(with_outputs({cast(source, DType(i))}), inputs_)[0]);
    std::vector<Value> casts;
    for (size_t j = 0; j < kDTypes.size() * kDTypes.size(); ++j) {
      casts.push_back(cast(cast(x, DType(j / kDTypes.size())), DType(j % kDTypes.size())));
    }
    const Graph before = with_outputs(casts);
    const Graph after = simplify(before);
    EXPECT_EQ(evaluate(after, inputs_), evaluate(before, inputs_)) << kDTypes[i].name;
    merged += count(merge_duplicates(before), Op::Cast) - count(merge_duplicates(after), Op::Cast);
  }
  EXPECT_GT(merged, 0);
  EXPECT_EQ(simplified(cast(cast(special_input(), DType::F64), DType::F32)), "");
  EXPECT_EQ(simplified(cast(cast(source, DType::F32), DType::F64)), "cast cast");
}

TEST_F(Simplify, MergesMovement) {
  const Value x = input({4, 1, 6});
  EXPECT_EQ(simplified(reshape(reshape(x, {24}), {2, 12})), "reshape");
  EXPECT_EQ(simplified(transpose(transpose(x, {2, 0, 1}), {1, 2, 0})), "");
  EXPECT_EQ(simplified(transpose(x, {1, 0, 2})), "reshape");
  EXPECT_EQ(simplified(broadcast(broadcast(x, {4, 2, 6}), {3, 4, 2, 6})), "broadcast");
  EXPECT_EQ(simplified(broadcast(x, {1, 4, 1, 6})), "reshape");
  EXPECT_EQ(simplified(slice_axis(slice_axis(x, 2, 5, 3, -2), 2, 2, 2, -1)), "slice");
  EXPECT_EQ(simplified(slice_axis(broadcast(x, {4, 5, 6}), 1, 3, 1)), "");
  EXPECT_EQ(simplified(slice_axis(slice_axis(x, 2, 1, 1), 2, 0, 3, 0)), "slice");
  EXPECT_EQ(simplified(reduce(Op::ReduceSum, x, {1})), "");
  const Value turned = transpose(input({2, 3, 4}), {1, 0, 2});
  EXPECT_EQ(simplified(transpose_matrix(reshape(turned, {6, 4}))), "transpose reshape");
  EXPECT_EQ(simplified(transpose_matrix(reshape(turned, {4, 6}))), "transpose reshape transpose");
}

TEST_F(Simplify, SlicesOfConcats) {
  const Value joined = concat({input({2}), input({3}), input({4})}, 0);
  EXPECT_EQ(simplified(slice_axis(joined, 0, 2, 3)), "");
  EXPECT_EQ(simplified(slice_axis(joined, 0, 6, 2)), "slice");
  EXPECT_EQ(simplified(slice_axis(joined, 0, 2, 5)), "slice concat");
  EXPECT_EQ(simplified(slice_axis(joined, 0, 0, 3, 3)), "concat slice");
  const Dim n = Symbol::named("n", {1, 8});
  const Value growing = concat({input({n}, random_tensor({2})), input({3})}, 0);
  EXPECT_EQ(simplified(slice_axis(growing, 0, n, 3)), "");
  EXPECT_EQ(simplified(slice_axis(growing, 0, 1, 2)), "concat slice");
}

TEST_F(Simplify, GathersOfRuns) {
  const Value x = input({5, 2});
  EXPECT_EQ(simplified(gather(x, indices({2}, {1, 2}), 0)), "slice");
  EXPECT_EQ(simplified(gather(x, indices({}, {-1}), 0)), "slice reshape");
  EXPECT_EQ(simplified(gather(x, indices({2}, {-1, 0}), 0)), "gather");
  EXPECT_EQ(simplified(gather(x, indices({2}, {1, 3}), 0)), "gather");
  const Value y = input({Symbol::named("n", {1, 8})}, random_tensor({3}));
  EXPECT_EQ(simplified(gather(y, indices({1}, {-1}), 0)), "slice");
  EXPECT_EQ(simplified(gather(y, indices({1}, {2}), 0)), "gather");
}

TEST_F(Simplify, WorksBeforeBroadcasting) {
  const Value row = broadcast(input({3}), {2, 3});
  EXPECT_EQ(simplified(row + input({2, 3})), "add");
  EXPECT_EQ(simplified(relu(-row)), "neg max broadcast");
}

TEST_F(Simplify, ConvAbsorbsZeroPadding) {
  const Value x = input({1, 5, 2});
  const auto padded_conv = [&](double fill, const Shape& low, const Ints& interior) {
    const Value padded = pad(x, scalar_like(x, fill), low, {0, 2, 0}, interior);
    return conv(padded, weights({3, padded.shape()[2].constant(), 4}), {{}, {2}, {1}, {1}, {0}}, 1);
  };
  EXPECT_EQ(simplified(padded_conv(0, {0, 1, 0}, {})), "conv");
  EXPECT_EQ(simplified(padded_conv(1, {0, 1, 0}, {})), "pad conv");
  EXPECT_EQ(simplified(padded_conv(0, {0, 1, 1}, {})), "pad conv");
  EXPECT_EQ(simplified(padded_conv(0, {0, 1, 0}, {0, 1, 0})), "pad conv");
}

TEST_F(Simplify, EmptyTensors) {
  const Value none = input({2, 0});
  EXPECT_EQ(operations_after(optimize, {relu(none)}), "");
  EXPECT_EQ(simplified(concat({none, input({2, 3}), none}, 1)), "");
  EXPECT_EQ(simplified(reduce(Op::ReduceMax, none, {1})), "broadcast");
  EXPECT_EQ(simplified(matmul(none, input({0, 3}))), "broadcast");
  EXPECT_EQ(simplified(pad(none, scalar_like(none, 2.0), {0, 1}, {0, 0})), "broadcast");
}

}  // namespace
}  // namespace tenon
