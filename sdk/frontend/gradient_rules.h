// The gradient of each operation.
#pragma once

#include <map>
#include <set>

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

// The gradients of a loss with respect to the values of one scope, as far as they are summed up.
class Adjoints {
 public:
  // `varying` are the nodes that depend on what is differentiated for. Within a loop, a gradient is
  // updated in place where only part of it changes.
  Adjoints(const std::set<NodeId>& varying, bool is_in_loop)
      : varying_(varying), is_in_loop_(is_in_loop) {}

  bool wants(Value x) const { return varying_.contains(x.id()); }
  bool has(Value x) const { return sums_.contains(x.id()); }
  bool is_in_loop() const { return is_in_loop_; }
  // Zeros if nothing was added.
  Value of(Value x) const { return has(x) ? sums_.at(x.id()) : broadcast(zero_like(x), x.shape()); }
  void set(Value x, Value sum) { sums_[x.id()] = sum; }
  // `term` is called only if it is wanted. It is summed along the axes that `x` is broadcast along.
  void add(Value x, const std::function<Value()>& term);
  void add(Value x, Value term) {
    add(x, [&] { return term; });
  }

 private:
  const std::set<NodeId>& varying_;
  bool is_in_loop_;
  std::map<NodeId, Value> sums_;
};

// Whether a node varies if an operand does. Comparisons, positions and whole numbers do not.
bool passes_variation(Value y);
// Passes the gradient `g` of `y` on to its operands. False for a composite that has no rule.
bool apply_gradient_rule(Value y, Value g, Adjoints& adjoints);

// The rules of layers.
void pull_back_matmul(Value y, Value g, Adjoints& adjoints);
void pull_back_conv(Value y, Value g, Adjoints& adjoints);
void pull_back_attention(Value y, Value g, Adjoints& adjoints);
Value pool_gradient(Value y, Value g);
Value softmax_gradient(Value y, Value g, int64_t axis);
Value layer_norm_gradient(Value y, Value g);
Value gelu_gradient(Value y, Value g);

// Undoes broadcasting.
Value sum_to(Value x, const Shape& shape);

}  // namespace tenon::frontend
