// One use of an operator: its arguments, and the results that the program declares for it.
#pragma once

#include "scope.h"
#include "tenon/sdk/frontend/fourier.h"
#include "tenon/sdk/frontend/random.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::torch {

// An argument, by its name in the operator's schema. One without a default may go by its position.
struct Key {
  Key(int position) : position(position) {}
  Key(const char* name) : name(name) {}

  int position = -1;
  std::string_view name;
};

// What all the nodes of an import share.
struct ImportContext {
  Graph& graph;
  KnownValues& known;
  // Adds a subgraph of a loop or a branch.
  std::function<std::vector<Value>(Scope&, const GraphDef&, const std::vector<Value>&)> run;
  RandomStream random;
};

// An argument that the operator does not read is refused, so that none is ever dropped in silence.
class Call {
 public:
  // A tensor's size `first` is written as `second`.
  using Spellings = std::vector<std::pair<Dim, Dim>>;

  Call(const NodeDef& node, Scope& scope, ImportContext& context, const Spellings& spellings)
      : node_(node),
        scope_(scope),
        context_(context),
        spellings_(spellings),
        is_read_(node.arguments.size()) {}

  Graph& graph() const { return context_.graph; }
  KnownValues& known() const { return context_.known; }
  const NodeDef& node() const { return node_; }
  // Whether the operator's name, with its overload, has these letters.
  bool mentions(std::string_view word) const {
    return node_.target.find(word) != std::string::npos;
  }

  // Whether it is given, and not None.
  bool has(Key key) { return argument(key).kind != Argument::Kind::None; }
  bool is_tensor(Key key) { return argument(key).kind == Argument::Kind::Tensor; }
  bool is_complex(Key key);
  const TensorDef& declared(Key key) { return scope_.definition().tensor(required(key).text); }
  void ignore(std::initializer_list<Key> keys);
  void refuse_unread() const;

  Value tensor(Key key) { return tensor(required(key)); }
  std::optional<Value> optional_tensor(Key key);
  std::vector<Value> tensors(Key key);
  std::vector<std::optional<Value>> optional_tensors(Key key);
  // A tensor or a number, in the type that PyTorch gives it or in `dtype`.
  Value operand(Key key);
  Value operand(Key key, DType dtype) { return converted(operand(key), dtype); }
  // A real number by which to scale or compare, in the type of `like`.
  Value factor(Key key, Value like, double otherwise);
  Complex complex(Key key, DType dtype);
  // The type in which PyTorch compares these tensors and numbers.
  DType promoted(std::initializer_list<Key> keys);

  Dim size(Key key) { return size(required(key)); }
  Dim size(Key key, const Dim& otherwise) { return has(key) ? size(key) : otherwise; }
  // 1 where a tensor or a number is true, and otherwise 0.
  Dim condition(Key key);
  // One number counts as a list of one, and None as an empty list.
  Shape sizes(Key key);
  int64_t integer(Key key) { return size(key).constant(); }
  int64_t integer(Key key, int64_t otherwise) { return size(key, otherwise).constant(); }
  Ints integers(Key key) { return to_ints(sizes(key)); }
  // One for each of `count` axes, from a list that may give one for all, or be empty.
  Ints per_axis(Key key, size_t count, int64_t otherwise);
  bool flag(Key key, bool otherwise = false) { return integer(key, int64_t{otherwise}) != 0; }
  double real(Key key, double otherwise);
  std::vector<double> reals(Key key);
  std::string text(Key key, const std::string& otherwise = "");
  // As in PyTorch, a scalar takes the axes 0 and -1.
  int64_t axis(Key key, Value x, int64_t otherwise = 0);
  // All of them, if none is given.
  Ints axes(Key key, Value x);

  size_t result_count() const { return node_.results.size(); }
  bool wants(size_t result) const;
  DType result_dtype(size_t result = 0) const { return declared_result(result).dtype(); }
  // Without the axis that a complex tensor has for its parts.
  Shape result_shape(size_t result = 0) const;
  // That of the first result, or a wider one where the IR has no arithmetic in that.
  DType math_dtype() const;
  // The first argument in that type.
  Value self();

  // The memory that a tensor is a view of, and where in it the tensor starts. The first element has
  // the position `start` in PyTorch's storage.
  struct Memory {
    Value elements;
    Dim start;
    Dim offset;
    Shape strides;
  };
  Memory memory(Key key);
  // Changes a tensor in place.
  void write(Key key, Value contents) { writes_.emplace_back(required(key).text, contents); }
  const std::vector<std::pair<std::string, Value>>& writes() const { return writes_; }

  // Tensors and numbers alike.
  std::vector<Value> operands(Key key);
  std::vector<Value> run(Key subgraph, const std::vector<Value>& arguments);
  RandomStream random_stream();

  // For an operator that treats the parts of complex numbers alike: it then sees only the real (0)
  // or the imaginary (1) one.
  void select_part(int64_t part) { part_ = part; }
  // The argument as it is held.
  Value held(const Argument& argument);
  const Argument& argument(Key key);

 private:
  const Argument& required(Key key);
  const TensorDef& declared_result(size_t result) const;
  Value tensor(const Argument& argument);
  Dim size(const Argument& argument);
  static Value converted(Value x, DType dtype);

  const NodeDef& node_;
  Scope& scope_;
  ImportContext& context_;
  const Spellings& spellings_;
  std::vector<bool> is_read_;
  std::optional<int64_t> part_;
  std::vector<std::pair<std::string, Value>> writes_;
};

}  // namespace tenon::torch
