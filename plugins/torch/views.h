// Tensors that share memory in PyTorch. A view is a chain of movement nodes from its base, so a
// change to either can be carried to the other.
#pragma once

#include "symbols.h"

namespace tenon::torch {

// The same elements in a shape of as many, even if the formulas of the two counts differ.
Value reshaped(Value x, const Shape& shape);
// As torch.as_strided, from a vector.
Value strided_view(Value memory, const Shape& sizes, const Shape& strides, const Dim& offset);
// The elements of a tensor that has no gaps and no overlaps, as they lie in memory.
Value in_memory_order(Value x, const TensorDef& declared);
// Whether the two step through memory alike, as the result of a reshape that copies nothing does.
bool have_same_layout(const TensorDef& a, const TensorDef& b);

bool is_row_major(const TensorDef& tensor);

bool is_view_of(Value view, Value base);
// `base`, with `contents` in place of the elements that `view` shows.
Value written_back(Value base, Value view, Value contents);

// A tensor, which follows what is written to it or to any other view of its memory.
class Alias {
 public:
  Alias(Value value, const TensorDef& declared);

  // `view` must be a view of value(), or of base().
  Alias viewed_as(Value view) const;
  Value value();
  void write(Value contents);
  bool was_written() const { return storage_->was_written; }

  Value base() const { return storage_->value; }
  const TensorDef& declared_base() const { return *storage_->declared; }

 private:
  struct Storage {
    Value value;
    const TensorDef* declared = nullptr;
    bool was_written = false;
  };

  std::shared_ptr<Storage> storage_;
  Value view_;
  // What the storage held when the view was made.
  Value base_of_view_;
};

}  // namespace tenon::torch
