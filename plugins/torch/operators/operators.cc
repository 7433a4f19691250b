#include "operators/operators.h"

#include <ranges>

#include "tenon/sdk/frontend/gradient.h"

namespace tenon::torch {
namespace {

using OperatorTable = std::map<std::string, Operator, std::less<>>;

OperatorTable make_table() {
  OperatorTable table;
  for (const auto family : {activation_operators,    arithmetic_operators, attention_operators,
                            complex_operators,       control_operators,    convolution_operators,
                            factorization_operators, indexing_operators,   loss_operators,
                            matrix_operators,        movement_operators,   normalization_operators,
                            ordering_operators,      pool_operators,       random_operators,
                            recurrent_operators,     reduction_operators,  resampling_operators,
                            source_operators,        special_operators,    view_operators}) {
    for (const Operator& definition : family()) {
      for (const auto word : std::views::split(definition.names, ' ')) {
        std::string name(word.begin(), word.end());
        if (name.find("::") == std::string::npos) name.insert(0, "aten::");
        name.replace(name.find("::"), 2, ".");
        if (!table.emplace(name, definition).second) bug("{} is defined twice", name);
      }
    }
  }
  return table;
}

const OperatorTable& operator_table() {
  static const OperatorTable table = make_table();
  return table;
}

const Operator* find_by_name(std::string_view name) {
  const auto found = operator_table().find(name);
  return found == operator_table().end() ? nullptr : &found->second;
}

}  // namespace

Results Operator::operator()(Call& call) const {
  switch (function.index()) {
    case 0: return std::get<0>(function)(call);
    case 1: return {std::get<1>(function)(call)};
    case 2: return {std::get<2>(function)(call.self())};
    case 3: return {std::get<3>(function)(call.self(), call)};
    default: {
      const Value first = call.self();
      return {std::get<4>(function)(first, call.operand(1, first.dtype()))};
    }
  }
}

Value gradient_of(Value gradient, Call& call, const std::function<Value(Value)>& forward) {
  const auto of_first = [&](const std::vector<Value>& x) {
    return reshaped(forward(x[0]), gradient.shape());
  };
  return pull_back({call.operand(1, gradient.dtype())}, of_first, gradient)[0];
}

OperatorForm find_operator(std::string_view target, bool is_complex) {
  constexpr std::string_view kCopy = "_copy";
  if (is_complex && target.starts_with("aten.")) {
    const OperatorForm form =
        find_operator("complex" + std::string(target.substr(target.find('.'))));
    if (form.definition != nullptr) return form;
  }
  if (const Operator* overload = find_by_name(target)) return {overload};
  const std::string_view name = target.substr(0, target.find('.', target.find('.') + 1));
  const bool is_in_place = name.ends_with('_') && !name.ends_with("__");
  if (const Operator* own = find_by_name(name)) return {own, is_in_place};
  if (name.ends_with(kCopy)) {
    const Operator* view = find_by_name(name.substr(0, name.size() - kCopy.size()));
    if (view != nullptr && (view->traits & Operator::View) != 0)
      return {.definition = view, .copies = true};
  }
  // As in "aten.__iand__".
  if (name.starts_with("aten.__i"))
    return {find_by_name(std::string(name).erase(name.find("__i") + 2, 1)), true};
  if (is_in_place) return {find_by_name(name.substr(0, name.size() - 1)), true};
  return {};
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, definition] : operator_table()) {
    names.push_back(name);
    if ((definition.traits & Operator::View) != 0) names.push_back(name + "_copy");
  }
  return names;
}

}  // namespace tenon::torch
