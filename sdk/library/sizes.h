// The sizes in a call's shapes and attributes, of which some may be known only to a run.
#pragma once

#include <initializer_list>
#include <limits>

#include "tenon/ir/shape.h"

namespace tenon::sdk {

// Made from Ints or from a Shape. If every size is fixed, this is those Ints. An open size is held
// as a placeholder, so code that takes open sizes reads them through dims().
class Sizes : public Ints {
 public:
  using Ints::Ints;
  Sizes() = default;
  Sizes(Ints fixed) : Ints(std::move(fixed)) {}
  Sizes(std::initializer_list<Dim> dims) : Sizes(Shape(dims)) {}
  Sizes(const Shape& dims) {
    for (const Dim& dim : dims) {
      push_back(dim.is_constant() ? dim.constant() : kFirstPlaceholder + std::ssize(open_));
      if (!dim.is_constant()) open_.push_back(dim);
    }
  }

  Shape dims() const {
    Shape result;
    for (const int64_t size : *this) {
      const bool is_open = size < kFirstPlaceholder + std::ssize(open_);
      result.push_back(is_open ? open_[size - kFirstPlaceholder] : Dim(size));
    }
    return result;
  }

 private:
  static constexpr int64_t kFirstPlaceholder = std::numeric_limits<int64_t>::min();

  Shape open_;
};

}  // namespace tenon::sdk
