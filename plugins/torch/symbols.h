// The values of a program's symbols, and of the formulas over them.
#pragma once

#include "program.h"
#include "tenon/sdk/frontend/known_values.h"

namespace tenon::torch {

using namespace frontend;  // NOLINT(google-build-using-namespace): the operators' vocabulary.

class Symbols {
 public:
  Symbols(Graph& graph, KnownValues& known, const std::map<std::string, Interval>& ranges)
      : graph_(&graph), known_(&known), ranges_(&ranges) {}

  bool is_bound(const std::string& name) const { return values_.contains(name); }
  bool is_free_symbol(const Formula& formula) const {
    return formula.is_symbol() && !is_bound(formula.head);
  }
  std::set<std::string> free_symbols(const Formula& formula) const;
  // To a size, or to a scalar that is read as one where that is needed.
  void bind(const std::string& name, std::variant<Dim, Value> value) {
    values_[name] = std::move(value);
  }

  // A condition is 0 or 1.
  Dim as_dim(const Formula& formula) const;
  // The same, but numbers from tensors are compared whole, where as dims they would be bounded.
  Dim as_condition(const Formula& formula) const;
  Shape as_shape(const std::vector<Formula>& formulas) const;
  // A scalar of I64 or F64.
  Value as_value(const Formula& formula) const;

 private:
  struct Fraction {
    Dim numerator;
    Dim denominator = 1;
  };

  const std::variant<Dim, Value>& find(const std::string& name) const;
  Dim read(const std::string& name, Value number) const;
  // None where it takes arithmetic on floats.
  std::optional<Fraction> as_fraction(const Formula& formula) const;
  static std::optional<Fraction> apply(const std::string& head, const Fraction& a);
  static std::optional<Fraction> apply(const std::string& head, const Fraction& a,
                                       const Fraction& b);

  Graph* graph_;
  KnownValues* known_;
  const std::map<std::string, Interval>* ranges_;
  std::map<std::string, std::variant<Dim, Value>> values_;
};

}  // namespace tenon::torch
