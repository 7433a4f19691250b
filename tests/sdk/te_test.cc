// Tensor expressions from C++. tests/python runs their kernels on the targets.
#include <gtest/gtest.h>

#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/interpret.h"
#include "tenon/ir/te/schedule.h"
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tests/core/ir/refusal.h"

namespace tenon {
namespace {

// The sums of the squares of rows of 5.
struct TensorExpressions : testing::Test {
  Graph graph() const { return graph_of(schedule, {x, sums}); }

  const Symbol rows = Symbol::named("rows", {1, 9});
  const te::Tensor x = te::placeholder({rows, 5}, DType::I32, "x");
  const te::Axis k = te::reduce_axis(5);
  const te::Tensor sums = te::compute(
      {rows}, [&](const std::vector<te::Axis>& i) { return te::sum(x(i[0], k) * x(i[0], k), {k}); },
      "sums");
  const te::Schedule schedule{{sums}};

  const Tensor input = Tensor::make(DType::I32, {3, 5}, [](void* memory) {
    for (int32_t i = 0; i < 15; ++i) static_cast<int32_t*>(memory)[i] = i;
  });
  const std::vector<int32_t> expected{30, 255, 730};
};

TEST_F(TensorExpressions, TheEvaluatorAndTheScheduledLoopsAgree) {
  const te::Tensor partial = schedule.rfactor(sums, schedule[sums].split(k, 2).second);
  schedule[partial].compute_at(schedule[sums],
                               schedule[sums].split(schedule[sums].axes()[0], 2).first);
  schedule[partial].vectorize(schedule[partial].axes()[0]);
  const Graph model = graph();
  ASSERT_EQ(model.size(), 2);

  EXPECT_TRUE(std::ranges::equal(evaluate(model, {input})[0].elements<int32_t>(), expected));
  std::vector<int32_t> result(3);
  loop::interpret(model[1].kernel->cpu, {input.bytes()},
                  {std::as_writable_bytes(std::span(result))}, {3});
  EXPECT_EQ(result, expected);
}

TEST_F(TensorExpressions, AKernelNodeParsesBack) {
  schedule[sums].bind(schedule[sums].split(schedule[sums].axes()[0], 4).second,
                      te::ThreadAxis::ThreadX);
  const std::string text = to_text(graph());
  const Graph parsed = parse_graph(text);
  verify(parsed);
  EXPECT_EQ(to_text(parsed), text);
  EXPECT_EQ(parsed[1].kernel->gpu.value().threads, 4);
  EXPECT_TRUE(std::ranges::equal(evaluate(parsed, {input})[0].elements<int32_t>(), expected));
}

TEST_F(TensorExpressions, ATensorizedKernelParsesBackAndKeepsItsDefinition) {
  const te::Tensor block = te::placeholder({2, 5}, DType::I32);
  const te::Tensor result = te::compute({2}, [&](const std::vector<te::Axis>& i) {
    return te::sum(block(i[0], k) * block(i[0], k), {k});
  });
  schedule[sums].tensorize(schedule[sums].split(schedule[sums].axes()[0], 2).second,
                           {"square_sums", result, {block}});
  const std::string text = to_text(graph());
  const Graph parsed = parse_graph(text);
  EXPECT_EQ(to_text(parsed), text);
  ASSERT_EQ(calls_of(parsed[1]).size(), 1);
  EXPECT_EQ(calls_of(parsed[1])[0].arguments[1].strides, Shape{5});
  EXPECT_TRUE(std::ranges::equal(evaluate(parsed, {input})[0].elements<int32_t>(), expected));
}

TEST_F(TensorExpressions, OperandsMustFitTheKernel) {
  Graph model;
  const Value other = model.add_input("other", {DType::I32, {4, 5}});
  EXPECT_REFUSED(te::call(schedule, model, {{x, other}}),
                 "'x' is i32[rows, 5], and its operand is i32[4, 5]");
  EXPECT_REFUSED(te::call(schedule, model, {}), "'x' is read, but is not among the arguments");

  Node node = te::call(schedule, model, {{x, model.add_input("x", x.type())}})[0].node();
  node.operands = {other.id()};
  EXPECT_REFUSED(model.add(node), "do not fit the kernel's parameters");
}

}  // namespace
}  // namespace tenon
