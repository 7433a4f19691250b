// An exported program, as its archive declares it. PyTorch's torch/_export/serde/schema.py defines
// the JSON.
#pragma once

#include <map>
#include <memory>

#include "archive.h"
#include "formula.h"

namespace tenon::torch {

struct GraphDef;

struct Argument {
  enum class Kind : uint8_t {
    None,
    Tensor,
    Symbolic,
    Number,
    Bool,
    Complex,
    Text,
    List,
    Graph,
    Other
  };

  Kind kind = Kind::None;
  // The name of a tensor or of a symbolic number, or the text.
  std::string text;
  Scalar number;
  // Of a list, or the two parts of a complex number.
  std::vector<Argument> items;
  std::shared_ptr<const GraphDef> graph;
};

struct TensorDef {
  // Of each part, if it is complex. None where Tenon has no such tensor.
  std::optional<DType> stored_dtype;
  bool is_complex = false;
  std::vector<Formula> sizes;
  std::vector<Formula> strides;
  Formula offset;

  DType dtype() const;
};

// Bools count as integers.
struct NumberDef {
  Formula formula;
  DType dtype = DType::I64;
};

struct NodeDef {
  std::string name;
  // Such as "aten.add.Tensor".
  std::string target;
  // Those with default values are left out. A higher-order operator's have no names.
  std::vector<std::pair<std::string, Argument>> arguments;
  // With the items of lists in their places.
  std::vector<Argument> results;
  // Such as "model.py:12: y = f(x)", if that is known.
  std::string source;
};

struct GraphDef {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<NodeDef> nodes;
  std::map<std::string, TensorDef> tensors;
  std::map<std::string, NumberDef> numbers;

  const TensorDef& tensor(const std::string& name) const;
  const NumberDef& number(const std::string& name) const;
};

// A parameter, a buffer or a constant.
struct WeightDef {
  // The module's, such as "fc.weight".
  std::string name;
  std::string member;
  TensorDef stored;
};

struct Program {
  GraphDef graph;
  // The graph's inputs that the caller gives.
  std::vector<Argument> inputs;
  // By the name of the graph's input.
  std::map<std::string, WeightDef> weights;
  std::vector<std::pair<std::string, Argument>> outputs;
  // The graph's inputs that the model changes, and the tensors that they become.
  std::vector<std::pair<std::string, std::string>> mutations;
  // Of the symbols. An end that is not given is the limit of int64_t.
  std::map<std::string, Interval> ranges;
  // What the inputs' sizes must satisfy, in Python.
  std::vector<std::string> guards;
  std::string torch_version;
};

Program read_program(const Archive& archive);

// A ScalarType's code.
TensorDef type_with_code(int64_t code);

}  // namespace tenon::torch
