// How an input's shape gives dims their values.
#pragma once

#include "tenon/ir/dim.h"

namespace tenon {

// The symbol that an input binds by having `size`: one that it is, or is a positive multiple of.
inline const Symbol* symbol_bound_by(const Dim& size) {
  if (size.offset() != 0 || size.terms().size() != 1) return nullptr;
  const auto& [coefficient, factors] = size.terms()[0];
  const bool is_multiple =
      coefficient > 0 && factors.size() == 1 && factors[0]->kind == Dim::Kind::Symbol;
  return is_multiple ? &factors[0]->symbol : nullptr;
}

}  // namespace tenon
