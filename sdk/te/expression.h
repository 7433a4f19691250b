// Tensor expressions: what a kernel computes, an element at a time. schedule.h says how.
//
//   const te::Tensor a = te::placeholder({m, depth}), b = te::placeholder({depth, n});
//   const te::Axis k = te::reduce_axis(depth);
//   const te::Tensor c = te::compute({m, n}, [&](const std::vector<te::Axis>& i) {
//     return te::sum(a(i[0], k) * b(k, i[1]), {k});
//   });
//
// All of these are immutable handles, and a mistake is thrown as an Error.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tenon/ir/op.h"
#include "tenon/ir/tensor.h"

namespace tenon::te {

struct ExprNode;
struct TensorNode;
class Expr;

// Any elementwise operation of op.h that kernels take, other than the casts. A number or an index
// takes the type of the other operands, which must agree. 16-bit floats are widened to F32.
Expr elementwise(Op op, std::vector<Expr> operands);

// One element.
class Expr {
 public:
  // An index, which is an I64 unless it meets another type.
  Expr(const Dim& index);
  template <std::integral Integer>
  Expr(Integer value) : Expr(Dim(value)) {}
  // An F32, unless it meets another float type.
  Expr(double value);
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  DType dtype() const;
  const ExprNode& node() const { return *node_; }

  friend Expr operator-(const Expr& x) { return elementwise(Op::Neg, {x}); }
  friend Expr operator+(const Expr& a, const Expr& b) { return elementwise(Op::Add, {a, b}); }
  friend Expr operator-(const Expr& a, const Expr& b) { return elementwise(Op::Sub, {a, b}); }
  friend Expr operator*(const Expr& a, const Expr& b) { return elementwise(Op::Mul, {a, b}); }
  friend Expr operator/(const Expr& a, const Expr& b) { return elementwise(Op::Div, {a, b}); }
  friend Expr operator&(const Expr& a, const Expr& b) { return elementwise(Op::And, {a, b}); }
  friend Expr operator|(const Expr& a, const Expr& b) { return elementwise(Op::Or, {a, b}); }
  friend Expr operator<(const Expr& a, const Expr& b) { return elementwise(Op::Less, {a, b}); }
  friend Expr operator<=(const Expr& a, const Expr& b) {
    return elementwise(Op::LessEqual, {a, b});
  }
  friend Expr operator>(const Expr& a, const Expr& b) { return b < a; }
  friend Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }

 private:
  std::shared_ptr<const ExprNode> node_;
};

// An index that runs over [0, extent), and the loop that does so.
class Axis : public Expr {
 public:
  Axis(const std::string& name, const Dim& extent, bool reduces);

  const Symbol& symbol() const { return symbol_; }
  const std::string& name() const { return symbol_.name; }
  const Dim& extent() const { return extent_; }
  bool reduces() const { return reduces_; }

  bool operator==(const Axis& other) const { return symbol_ == other.symbol_; }

 private:
  Axis(Symbol symbol, const Dim& extent, bool reduces);

  Symbol symbol_;
  Dim extent_;
  bool reduces_;
};

class Tensor {
 public:
  explicit Tensor(std::shared_ptr<const TensorNode> node) : node_(std::move(node)) {}

  const std::string& name() const;
  const TensorType& type() const;
  const TensorNode& node() const { return *node_; }

  // A subscript that cannot be proved to lie inside is checked when the kernel runs. One that comes
  // from a tensor counts from the end if it is negative.
  Expr at(const std::vector<Expr>& subscripts) const;
  template <std::convertible_to<Expr>... Subscripts>
  Expr operator()(const Subscripts&... subscripts) const {
    return at({Expr(subscripts)...});
  }

  // By identity.
  auto operator<=>(const Tensor&) const = default;

 private:
  std::shared_ptr<const TensorNode> node_;
};

// Sizes are constants, or expressions over named symbols.
Tensor placeholder(const Shape& shape, DType dtype = DType::F32,
                   const std::string& name = "placeholder");
// The axes are named by `axis_names`, as far as those go.
Tensor compute(const Shape& shape, const std::function<Expr(const std::vector<Axis>&)>& element,
               const std::string& name = "compute",
               const std::vector<std::string>& axis_names = {});

Axis reduce_axis(const Dim& extent, const std::string& name = "k");
// `combiner` is Add, Mul, Min or Max. A reduction must be the whole element of a `compute`.
Expr reduce(Op combiner, const Expr& term, const std::vector<Axis>& axes);
inline Expr sum(const Expr& term, const std::vector<Axis>& axes) {
  return reduce(Op::Add, term, axes);
}

Expr cast(const Expr& x, DType dtype);
// Rounds down, and the remainder has the divisor's sign. For integers alone.
Expr floor_quotient(const Expr& a, const Expr& divisor);
Expr floor_remainder(const Expr& a, const Expr& divisor);
// The branch that is not taken may read outside its tensors.
inline Expr if_then_else(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return elementwise(Op::Select, {condition, then, otherwise});
}

}  // namespace tenon::te
