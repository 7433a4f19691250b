#include "tenon/verify/reference.h"

#include <gtest/gtest.h>

#include <random>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"

namespace tenon::driver {
namespace {

constexpr int64_t kSide = 64;

std::vector<Scalar> normal_values(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<Scalar> values(kSide * kSide);
  for (Scalar& value : values) value = normal(random);
  return values;
}

Tensor square(DType dtype, const std::vector<Scalar>& values) {
  return Tensor::of(dtype, {kSide, kSide}, values);
}

Tensor with_added(const Tensor& tensor, int64_t first, double error) {
  std::vector<Scalar> values;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    values.emplace_back(std::get<double>(tensor.at(i)) + (i >= first ? error : 0));
  }
  return Tensor::of(tensor.dtype(), tensor.shape(), values);
}

Graph dense_layer(bool has_relu) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {kSide, kSide}});
  const Value y = matmul(x, graph.add_constant(square(DType::F32, normal_values(1))));
  graph.add_output("y", (has_relu ? operation(Op::Max, {y, scalar_like(y, 0.0)}) : y).id());
  return graph;
}

TEST(Reference, HugeValuesHideNoErrorElsewhere) {
  // They fill the first row, or all rows but the last.
  for (const int64_t huge_rows : {int64_t{1}, kSide - 1}) {
    std::vector<Scalar> values = normal_values(2);
    for (int64_t row = 0; row < huge_rows; ++row) values[row * kSide] = 1e8;
    const Tensor x = square(DType::F32, values);
    const Graph graph = dense_layer(false);
    const Tensor wrong = with_added(evaluate(graph, {x})[0], (kSide - 1) * kSide, 0.1);
    EXPECT_EQ(Reference(graph, {x}, {}).compare(0, "y", wrong).mismatches, kSide);
  }
}

TEST(Reference, AnElementThatCancelsHasTheScaleOfItsTerms) {
  const Tensor x = square(DType::F32, normal_values(2));
  const Graph graph = dense_layer(false);
  const Tensor expected = evaluate(graph, {x})[0];
  const Tensor rounded = with_added(expected, 0, 1e-4);
  EXPECT_GT(compare("y", expected, rounded, {}).mismatches, 0);
  EXPECT_EQ(Reference(graph, {x}, {}).compare(0, "y", rounded).mismatches, 0);
}

TEST(Reference, AZeroThatNoRoundingCouldMoveMustBeZero) {
  const Tensor x = square(DType::F32, normal_values(2));
  const Graph graph = dense_layer(true);
  const Tensor leaky = with_added(evaluate(graph, {x})[0], 0, 1e-4);
  EXPECT_GT(Reference(graph, {x}, {}).compare(0, "y", leaky).mismatches, kSide * kSide / 3);
}

TEST(Reference, FollowsATieEitherWayAndNoOtherRounding) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {3}});
  const Value scale = scalar_like(x, 0.5);
  const Value zero = graph.add_constant(Tensor::scalar(DType::I8, int64_t{0}));
  const Value steps = operation(Op::Quantize, {x, scale, zero});
  graph.add_output("y", operation(Op::Dequantize, {steps, scale, zero}).id());
  const auto judge = [&](int64_t first, int64_t second, int64_t third) {
    const Tensor observed = Tensor::of(DType::I8, {3}, {first, second, third});
    const Tensor y = Tensor::of(DType::F32, {3}, {0.5 * first, 0.5 * second, 0.5 * third});
    Reference reference(graph, {Tensor::of(DType::F32, {3}, {1.25001, 1.2, 100.25})}, {},
                        {observed});
    return std::pair(reference.compare(0, "y", y).mismatches, reference.ties());
  };
  using Verdict = std::pair<int64_t, int64_t>;
  EXPECT_EQ(judge(3, 2, 127), Verdict(0, 0));
  EXPECT_EQ(judge(2, 2, 127), Verdict(0, 1));
  EXPECT_EQ(judge(4, 3, 126), Verdict(3, 0));
}

TEST(Reference, TakesNoExactQuotientForATie) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {2}});
  graph.add_output("y", operation(Op::Floor, {x / scalar_like(x, 41.0)}).id());
  const auto mismatches = [&](double first) {
    const Tensor y = Tensor::of(DType::F32, {2}, {0.0, 2.0});
    return Reference(graph, {Tensor::of(DType::F32, {2}, {first, 90.0})}, {}, {y})
        .compare(0, "y", y)
        .mismatches;
  };
  EXPECT_EQ(mismatches(41.001), 0);
  EXPECT_EQ(mismatches(41), 1);
}

TEST(TypicalSlack, IsNotMovedByAFewHugeValues) {
  std::vector<Scalar> values = normal_values(3);
  for (int64_t i = 0; i < kSide; ++i) values[i] = 1e8;
  const Tensor expected = square(DType::F32, values);
  const Slack slack = typical_slack(expected, {});
  EXPECT_EQ(compare("", expected, with_added(expected, kSide, 1e-3), {}, slack).mismatches, 0);
  EXPECT_EQ(compare("", expected, with_added(expected, kSide, 0.02), {}, slack).mismatches,
            (kSide - 1) * kSide);
}

}  // namespace
}  // namespace tenon::driver
