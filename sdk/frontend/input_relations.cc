#include "tenon/sdk/frontend/input_relations.h"

#include <algorithm>
#include <set>

#include "tenon/ir/input_dims.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kLargestStep = 256;

std::set<Symbol> bound_symbols(const std::vector<Input>& inputs) {
  std::set<Symbol> bound;
  for (const Input& input : inputs) {
    for (const Dim& size : input.type.shape) {
      if (const Symbol* symbol = symbol_bound_by(size)) bound.insert(*symbol);
    }
  }
  return bound;
}

void replace_symbol(std::vector<Input>& inputs, const Symbol& symbol, const Dim& size) {
  for (Input& input : inputs) {
    for (Dim& dim : input.type.shape) dim = dim.substitute(symbol, size);
  }
}

bool define_as(std::vector<Input>& inputs, const Dim& dim, const Dim& size) {
  const std::set<Symbol> given = bound_symbols(inputs);
  const Symbol* symbol = dim.as_symbol();
  if (symbol == nullptr || !given.contains(*symbol) || size.is_constant() || size.uses(*symbol) ||
      !std::ranges::includes(given, size.symbols())) {
    return false;
  }
  const Interval both{std::max(symbol->range.min, size.bounds().min),
                      std::min(symbol->range.max, size.bounds().max)};
  if (both.min >= both.max) return false;
  replace_symbol(inputs, *symbol, size);
  if (const Symbol* other = size.as_symbol()) {
    replace_symbol(inputs, *other, Symbol::named(other->name, both));
  }
  return true;
}

// The multiples of `step` in the symbol's range, and `beyond` more.
Dim multiples_in(const Symbol& symbol, int64_t step, int64_t beyond = 0) {
  const Interval range{(symbol.range.min + step - 1) / step, (symbol.range.max / step) + beyond};
  return Dim(Symbol::named(fmt::format("{}/{}", symbol.name, step), range)) * step;
}

// Looking past the range keeps a limit, such as a table's length, from passing for a period.
bool vanishes(Dim gap, const std::vector<Symbol>& symbols, int64_t step) {
  for (const Symbol& symbol : symbols) gap = gap.substitute(symbol, multiples_in(symbol, step, 1));
  return gap == 0;
}

// Whether the gap is open just below the last multiples, and so not only at the least sizes.
bool recurs(const Dim& gap, const Symbol& symbol, int64_t step) {
  const Dim last = gap.substitute([&](const Symbol& each) -> Dim {
    return each == symbol ? (each.range.max / step * step) - 1 : each.range.max;
  });
  return last != 0;
}

// For sizes that agree wherever some dims are multiples of a number, as those of a U-Net do.
bool require_multiples(std::vector<Input>& inputs, const Dim& gap) {
  const std::vector<Symbol> all = gap.symbols();
  if (!std::ranges::includes(bound_symbols(inputs), all)) return false;
  for (int64_t step = 2; step <= kLargestStep; ++step) {
    std::vector<Symbol> chosen = all;
    std::erase_if(chosen, [&](const Symbol& symbol) {
      return symbol.range.max / step <= (symbol.range.min + step - 1) / step;
    });
    if (chosen.empty() || !vanishes(gap, chosen, step)) continue;
    for (const Symbol& symbol : all) {
      std::vector<Symbol> others = chosen;
      std::erase(others, symbol);
      if (vanishes(gap, others, step)) chosen = others;
    }
    if (!std::ranges::all_of(chosen, [&](const Symbol& each) { return recurs(gap, each, step); })) {
      return false;
    }
    for (const Symbol& symbol : chosen) replace_symbol(inputs, symbol, multiples_in(symbol, step));
    return !chosen.empty();
  }
  return false;
}

}  // namespace

bool relate_inputs(std::vector<Input>& inputs, const SizeConflict& conflict) {
  return define_as(inputs, conflict.second, conflict.first) ||
         define_as(inputs, conflict.first, conflict.second) ||
         require_multiples(inputs, conflict.first - conflict.second);
}

}  // namespace tenon::frontend
