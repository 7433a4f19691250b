#include "input_relations.h"

#include <algorithm>
#include <set>

namespace tenon::onnx {
namespace {

void replace_symbol(std::vector<Input>& inputs, const Symbol& symbol, const Dim& size) {
  for (Input& input : inputs) {
    for (Dim& dim : input.type.shape) dim = dim.substitute(symbol, size);
  }
}

bool define_as(std::vector<Input>& inputs, const Dim& dim, const Dim& size) {
  std::set<Symbol> given;
  for (const Input& input : inputs) {
    for (const Dim& each : input.type.shape) {
      if (each.as_symbol() != nullptr) given.insert(*each.as_symbol());
    }
  }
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

}  // namespace

bool relate_inputs(std::vector<Input>& inputs, const SizeConflict& conflict) {
  return define_as(inputs, conflict.second, conflict.first) ||
         define_as(inputs, conflict.first, conflict.second);
}

}  // namespace tenon::onnx
