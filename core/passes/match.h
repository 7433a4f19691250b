// What the passes' rules ask about the nodes that they match.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "tenon/ir/graph.h"

namespace tenon {

// A constant with more elements than this is a weight: passes neither make nor copy one lightly.
inline constexpr int64_t kSmallConstantElements = int64_t{1} << 16;

// How often each node of a graph that is being rewritten will be used, as an operand or an output.
// It tells whether a rule pays, never whether it is right.
class Uses {
 public:
  void add(Value value, int64_t count);
  bool at_most(Value value, int64_t count) const;
  bool once(Value value) const { return at_most(value, 1); }

 private:
  std::vector<int64_t> counts_;
};

// For each node, its uses by live nodes and by outputs.
std::vector<int64_t> count_uses(const Graph& graph);

// Like `rewrite`. The rule returns nothing to leave a node as it is, and is not tried on those that
// are `kept`.
Graph rewrite_matches(const Graph& graph,
                      const std::function<std::optional<Value>(Value, const Uses&)>& rule,
                      const std::vector<bool>& kept = {});

// The element of a constant whose elements all have the same bits.
std::optional<Scalar> uniform_element(const Node& node);
// The same, for a finite float.
std::optional<double> uniform_float(const Node& node);
// Whether every element of a constant is `number`.
bool is_uniformly(Value value, double number);

// The largest absolute value among floats. It is infinite if one of them is NaN.
double largest_magnitude(const Tensor& tensor);
// Whether a constant is `exact`, as nearly as a few roundings to `dtype` leave it.
bool rounds_from(double constant, double exact, DType dtype);

// The operands of a commutative `op` in both orders. None if `value` is another operation.
std::vector<std::pair<Value, Value>> operand_orders(Value value, Op op);

// The dividend and divisor of a / b, or of a * (1 / b).
std::optional<std::pair<Value, Value>> as_quotient(Value value);

struct Scaled {
  Value operand;
  double factor = 1;
};
// Matches the product with, or the quotient by, a uniform float that leaves the shape as it is.
std::optional<Scaled> as_scaled(Value value);

}  // namespace tenon
