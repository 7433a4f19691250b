// How a run gives dims their values: by its inputs' shapes, and for random numbers.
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

// The seed that the model was loaded with, and the number of its earlier runs. The evaluator takes
// both to be 0. Kernels on a GPU count in 32 bits.
inline Symbol seed_symbol() { return Symbol::named("the seed", {0, INT32_MAX}); }
inline Symbol run_symbol() { return Symbol::named("the run's number", {0, INT32_MAX}); }

}  // namespace tenon
