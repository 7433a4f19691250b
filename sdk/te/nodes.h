// What the handles of expression.h hold.
#pragma once

#include <map>
#include <optional>

#include "tenon/ir/te/expression.h"

namespace tenon::te {

// A value for each of some symbols.
using Bindings = std::map<Symbol, Dim>;
// Leaves other symbols as they are.
Dim bound_by(const Dim& dim, const Bindings& bindings);

// The extent of each of some axes' symbols.
using Extents = std::map<Symbol, Dim>;

struct ExprNode {
  enum class Kind : uint8_t { Index, Number, Compute, Read, Reduce };

  Kind kind = Kind::Index;
  DType dtype = DType::I64;
  // Whether it is an untyped literal or index, which takes the other operand's type.
  bool adapts = false;
  Dim index;
  Scalar number;
  Op op = Op::Add;  // Of a Compute; the combiner of a Reduce.
  // The operands of a Read are its subscripts.
  std::vector<Expr> operands;
  std::optional<Tensor> tensor;
  // For each subscript, whether it may lie outside the tensor.
  std::vector<bool> may_stray;
  std::vector<Axis> reduce_axes;

  // These cover the operands too.
  Extents axes;
  bool has_stray_read = false;
  int depth = 0;
  // As `depth`, but on through the definitions of the tensors that it reads.
  int total_depth = 0;
};

// The elements of a computed tensor.
struct Definition {
  std::vector<Axis> axes;
  // If there are any, the element combines `body` over them, wherever no condition is negative.
  std::vector<Axis> reduce_axes;
  Op combiner = Op::Add;
  Shape conditions;
  Expr body;
};

// The axes of the element at `index`.
Bindings axes_at(const Definition& definition, const Index& index);

struct TensorNode {
  std::string name;
  TensorType type;
  // A placeholder has none.
  std::optional<Definition> definition;
};

// Calls `visit` once on each node, and goes on to its operands if that returns true.
void for_each_node(const Expr& expr, const std::function<bool(const ExprNode&)>& visit);
// A copy, in which `change` has edited each node.
Expr edited(const Expr& expr, const std::function<void(ExprNode&)>& change);
// The tensors that the expression reads: each once, in the order in which they appear.
std::vector<Tensor> tensors_read_by(const Expr& expr);

}  // namespace tenon::te
