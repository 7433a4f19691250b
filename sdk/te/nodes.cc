#include "tenon/ir/te/nodes.h"

#include <algorithm>
#include <set>

namespace tenon::te {

Dim bound_by(const Dim& dim, const Bindings& bindings) {
  return dim.substitute([&](const Symbol& symbol) {
    const auto found = bindings.find(symbol);
    return found == bindings.end() ? std::nullopt : std::optional(found->second);
  });
}

Bindings axes_at(const Definition& definition, const Index& index) {
  Bindings axes;
  for (size_t i = 0; i < index.size(); ++i) axes[definition.axes[i].symbol()] = index[i];
  return axes;
}

void for_each_node(const Expr& expr, const std::function<bool(const ExprNode&)>& visit) {
  std::set<const ExprNode*> seen;
  const std::function<void(const Expr&)> descend = [&](const Expr& next) {
    if (seen.insert(&next.node()).second && visit(next.node())) {
      std::ranges::for_each(next.node().operands, descend);
    }
  };
  descend(expr);
}

Expr edited(const Expr& expr, const std::function<void(ExprNode&)>& change) {
  std::map<const ExprNode*, Expr> copies;
  const std::function<Expr(const Expr&)> copy_of = [&](const Expr& original) {
    if (const auto found = copies.find(&original.node()); found != copies.end()) {
      return found->second;
    }
    auto copy = std::make_shared<ExprNode>(original.node());
    for (Expr& operand : copy->operands) operand = copy_of(operand);
    change(*copy);
    return copies.emplace(&original.node(), Expr(std::move(copy))).first->second;
  };
  return copy_of(expr);
}

std::vector<Tensor> tensors_read_by(const Expr& expr) {
  std::vector<Tensor> tensors;
  for_each_node(expr, [&](const ExprNode& node) {
    if (node.tensor && std::ranges::count(tensors, *node.tensor) == 0) {
      tensors.push_back(*node.tensor);
    }
    return true;
  });
  return tensors;
}

}  // namespace tenon::te
