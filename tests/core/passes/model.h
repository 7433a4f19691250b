// A graph under test, and the checks that every pass's tests make.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tenon/passes/runner.h"

namespace tenon {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline int64_t count(const Graph& graph, Op op) {
  int64_t found = 0;
  for (NodeId id = 0; id < graph.size(); ++id) found += graph[id].op == op;
  return found;
}

// In order, without inputs and constants: "conv add max".
inline std::string operations_of(const Graph& graph) {
  std::string names;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input || graph[id].op == Op::Constant) continue;
    names += (names.empty() ? "" : " ") + std::string(name_of(graph[id].op));
  }
  return names;
}

inline Graph optimize(const Graph& graph) { return run_passes(graph, {.verify = true}); }

inline Value unary(Op op, Value x) { return operation(op, {x}); }
inline Value binary(Op op, Value x, double y) { return operation(op, {x, scalar_like(x, y)}); }
inline Value relu(Value x) { return binary(Op::Max, x, 0); }

// Builds a graph together with values for its inputs.
class Model : public testing::Test {
 protected:
  using Pass = std::function<Graph(const Graph&)>;

  Value input(Tensor values) { return input(values.type().shape, values); }
  Value input(const Ints& shape) { return input(random_tensor(shape)); }
  Value input(const Shape& declared, Tensor values) {
    inputs_.push_back(values);
    return graph_.add_input("x" + std::to_string(inputs_.size()), {values.dtype(), declared});
  }
  // Holds each kind of number on which an identity could fail.
  Value special_input() {
    return input(
        Tensor::of(DType::F32, {8}, {-kInfinity, -2.5, -0.0, 0.0, 1e-40, 3.0, kInfinity, kNan}));
  }

  Value constant(DType dtype, const Ints& shape, const std::vector<Scalar>& values) {
    return graph_.add_constant(Tensor::of(dtype, shape, values));
  }
  Value weights(const Ints& shape) { return graph_.add_constant(random_tensor(shape)); }

  // Between -1 and 1.
  Tensor random_tensor(const Ints& shape) {
    return Tensor::make(DType::F32, shape, [&](void* memory) {
      std::generate_n(static_cast<float*>(memory), element_count(to_dims(shape)).constant(),
                      [&] { return std::uniform_real_distribution<float>(-1, 1)(random_); });
    });
  }
  int64_t random_below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  Graph with_outputs(const std::vector<Value>& outputs) const {
    Graph graph = graph_;
    for (const Value output : outputs) {
      graph.add_output("y" + std::to_string(graph.outputs().size()), output.id());
    }
    return graph;
  }

  // Runs a pass, and expects that the outputs keep their values.
  Graph apply(const Pass& pass, const std::vector<Value>& outputs) const {
    const Graph before = with_outputs(outputs);
    Graph after = pass(before);
    verify(after);
    const std::vector<Tensor> expected = evaluate(before, inputs_);
    const std::vector<Tensor> actual = evaluate(after, inputs_);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(are_close(actual.at(i), expected[i])) << to_text(before) << to_text(after);
    }
    return after;
  }

  std::string operations_after(const Pass& pass, const std::vector<Value>& outputs) const {
    return operations_of(apply(pass, outputs));
  }

  Graph graph_;
  std::vector<Tensor> inputs_;
  std::mt19937 random_;

  static testing::AssertionResult are_close(const Tensor& actual, const Tensor& expected) {
    if (actual == expected) return testing::AssertionSuccess();
    if (actual.type() != expected.type() || !is_float(actual.dtype())) {
      return testing::AssertionFailure() << "the tensors differ";
    }
    for (int64_t i = 0; i < actual.size(); ++i) {
      const double a = std::get<double>(actual.at(i));
      const double b = std::get<double>(expected.at(i));
      const bool close = std::isfinite(b) ? std::abs(a - b) <= 1e-4 * (1 + std::abs(b))
                                          : a == b || (std::isnan(a) && std::isnan(b));
      if (!close)
        return testing::AssertionFailure() << "element " << i << ": " << a << ", not " << b;
    }
    return testing::AssertionSuccess();
  }
};

}  // namespace tenon
