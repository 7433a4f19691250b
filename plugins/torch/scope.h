// The tensors and numbers that the nodes of one graph can name.
#pragma once

#include "views.h"

namespace tenon::torch {

// A complex tensor is held with one more axis, for its two parts.
class Scope {
 public:
  Scope(const GraphDef& definition, Symbols symbols)
      : definition_(definition), symbols_(std::move(symbols)) {}

  const GraphDef& definition() const { return definition_; }
  Symbols& symbols() { return symbols_; }

  // Its symbols must be bound.
  TensorType type_of(const std::string& tensor) const;
  // In its declared type. Sizes that are declared by symbols of their own give those their values.
  Value conform(const std::string& tensor, Value value);

  // As a tensor with memory of its own, or as a number. Anything else drops the value.
  void define(const Argument& name, Value value);
  void define(const std::string& tensor, Alias alias) {
    tensors_.insert_or_assign(tensor, std::move(alias));
  }
  Alias& alias(const std::string& tensor);
  // A number is a scalar of Bool, I64 or F64.
  Value value_of(const Argument& argument, Graph& graph);

 private:
  const GraphDef& definition_;
  Symbols symbols_;
  std::map<std::string, Alias> tensors_;
};

}  // namespace tenon::torch
