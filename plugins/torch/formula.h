// The formulas in which an exported program gives its sizes and conditions.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tenon/ir/tensor.h"

namespace tenon::torch {

// A SymPy expression. A leaf is a number if its head is empty, and otherwise a symbol's name.
struct Formula {
  std::string head;
  std::vector<Formula> arguments;
  Scalar number;
  // What it was in the example that the model was exported with.
  std::optional<int64_t> hint;

  bool is_number() const { return head.empty(); }
  bool is_symbol() const { return !head.empty() && arguments.empty(); }
  void add_symbols(std::set<std::string>& names) const;
};

// Takes what sympy.srepr prints, and the Python in which PyTorch writes its guards. There, the size
// L['x'].size()[0] is the symbol "x[0]".
Formula parse_formula(std::string_view text);

}  // namespace tenon::torch
