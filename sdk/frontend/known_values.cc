#include "tenon/sdk/frontend/known_values.h"

#include <algorithm>
#include <ranges>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::frontend {
namespace {

// Evaluating a node costs its bytes or its operations, whichever are more.
constexpr int64_t kMostCostOfAValue = int64_t{1} << 28;
constexpr int64_t kMostCostOfAModel = int64_t{1} << 30;

Shape dims_used_by(const Node& node) {
  Shape dims = node.type.shape;
  for (const auto& [name, values] : node.attributes)
    dims.insert(dims.end(), values.begin(), values.end());
  return dims;
}

}  // namespace

KnownValues::Dependence KnownValues::dependence(Value value) {
  while (dependences_.size() <= value.id()) {
    const Node& node = graph_[dependences_.size()];
    const bool is_opaque = node.op == Op::Input || class_of(node.op) == OpClass::Control;
    const bool is_fixed = is_constant(dims_used_by(node));
    Dependence most = is_fixed ? Dependence::Constants : Dependence::Dims;
    bool is_cheap = node.op == Op::Input
                        ? samples_.contains(node.origin) && is_shape_sized(node.type)
                        : is_fixed && !is_opaque;
    for (const NodeId operand : node.operands) {
      most = std::max(most, dependences_[operand]);
      is_cheap = is_cheap && is_cheap_[operand];
    }
    is_cheap_.push_back(is_cheap);
    dependences_.push_back(is_opaque ? Dependence::Inputs : most);
  }
  return dependences_[value.id()];
}

std::set<NodeId> KnownValues::pending(Value value, const std::function<bool(NodeId)>& done) const {
  std::set<NodeId> found;
  std::vector<NodeId> stack{value.id()};
  while (!stack.empty()) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (done(id) || !found.insert(id).second) continue;
    stack.insert(stack.end(), graph_[id].operands.begin(), graph_[id].operands.end());
  }
  return found;
}

// What lies behind a refused value is not walked again, or a chain would take quadratic time.
bool KnownValues::afford(Value value) {
  const int64_t budget = std::min(kMostCostOfAValue, kMostCostOfAModel - spent_);
  bool is_affordable = true;
  const auto done = [&](NodeId id) {
    if (tensors_.contains(id)) return true;
    if (too_costly_.contains(id)) is_affordable = false;
    return !is_affordable;
  };
  int64_t cost = 0;
  for (const NodeId id : pending(value, done)) {
    const Node& node = graph_[id];
    if (!is_affordable || node.op == Op::Constant) continue;
    const Dim own = max(node.type.bytes(), sdk::count_flops(graph_, node));
    cost += std::min(own.constant(), budget + 1);
    is_affordable = cost <= budget;
  }
  if (is_affordable) {
    spent_ += cost;
  } else {
    too_costly_.insert(value.id());
  }
  return is_affordable;
}

Tensor KnownValues::evaluate(Value value) {
  for (const NodeId id : pending(value, [&](NodeId id) { return tensors_.contains(id); })) {
    const Node& node = graph_[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : node.operands) operands.push_back(tensors_.at(operand));
    tensors_[id] = node.op == Op::Constant ? node.tensor : evaluate_node(graph_, node, operands);
  }
  return tensors_.at(value.id());
}

void KnownValues::take_samples(Value value) {
  const std::set<NodeId> behind = pending(value, [&](NodeId id) { return tensors_.contains(id); });
  const auto is_control = [&](NodeId id) { return class_of(graph_[id].op) == OpClass::Control; };
  if (std::ranges::any_of(behind, is_control)) {
    wish_for(value);
    fail("a loop or a branch computes it; give it a range, with --dim and its name");
  }
  std::vector<std::string> inputs;
  for (const auto& [name, id] : graph_.inputs()) {
    if (!behind.contains(id)) continue;
    if (const auto sample = samples_.find(name); sample != samples_.end()) {
      tensors_[id] = sample->second;
      sampled_inputs_.insert(name);
    } else {
      inputs.push_back(name);
    }
  }
  if (!inputs.empty()) {
    fail("it depends on the values of the input {}; fix them with --bind {}=FILE.npy",
         list_names(inputs), join(inputs, "=FILE.npy --bind "));
  }
  for (const NodeId id : behind) {
    for (const Dim& dim : dims_used_by(graph_[id])) {
      if (dim.is_constant()) continue;
      fail(
          "it depends on the dim '{0}' in a way that Tenon cannot follow; give that one value with "
          "--dim {0}=SIZE",
          dim.symbols()[0].name);
    }
  }
}

bool KnownValues::is_cheap_to_demand(Value value) {
  // Looking for the elements extends `is_cheap_` to the value.
  return unchecked_elements(value).has_value() || is_cheap_[value.id()];
}

std::set<std::string> KnownValues::wished_inputs() const {
  std::set<std::string> names;
  if (samples_.empty()) return names;
  for (const NodeId wish : std::views::reverse(wished_)) {
    Graph probe = graph_;
    probe.add_output("", wish);
    const std::vector<bool> live = probe.live();
    for (const auto& [name, id] : graph_.inputs()) {
      if (live[id] && samples_.contains(name)) names.insert(name);
    }
    if (!names.empty()) break;
  }
  return names;
}

Tensor KnownValues::tensor(Value value) {
  if (dependence(value) != Dependence::Constants) take_samples(value);
  if (!afford(value)) {
    fail("computing it takes too much memory or time; export the model with its constants folded");
  }
  return evaluate(value);
}

std::optional<Tensor> KnownValues::find_tensor(Value value) {
  if (dependence(value) != Dependence::Constants || !afford(value)) return std::nullopt;
  try {
    return evaluate(value);
  } catch (const Error& error) {
    // An index is out of range, perhaps in a branch that never runs.
    if (error.status() != TENON_FAILED) throw;
    return std::nullopt;
  }
}

std::optional<Elements> KnownValues::find_elements(Value value) {
  std::optional<Elements> found = unchecked_elements(value);
  if (!found) return found;
  for (const NodeId id : pending(value, [&](NodeId id) { return !inexact_.contains(id); })) {
    const DType dtype = graph_[id].type.dtype;
    for (const Dim& element : elements_.at(id).value_or(Elements())) {
      require(graph_, where_exact(element, dtype),
              fmt::format("gets a size from {{}} as {}, which may not hold that; compile for these "
                          "inputs with --shape",
                          info(dtype).numpy_name),
              {element});
    }
  }
  return found;
}

Value KnownValues::element_of(Value value, int64_t position, int depth) {
  // An elementwise node with a shared operand doubles the work.
  constexpr int kMostDepth = 12;
  const auto from = [&](Value source, int64_t at) { return element_of(source, at, depth + 1); };
  const auto is_small = [&](NodeId id) { return is_shape_sized(graph_[id].type); };
  const Index index = unflatten_index(position, value.shape());
  const Node& node = value.node();
  if (depth < kMostDepth && dependence(value) == Dependence::Inputs &&
      std::ranges::all_of(node.operands, is_small)) {
    if (node.op == Op::Reshape) return from(value.operand(0), position);
    if (node.op == Op::Concat && value.rank() == 1) {
      for (size_t i = 0;; position -= value.operand(i++).shape()[0].constant()) {
        if (position < value.operand(i).shape()[0].constant())
          return from(value.operand(i), position);
      }
    }
    if (class_of(node.op) == OpClass::Elementwise && element_count(value.shape()) != 1) {
      std::vector<Value> operands;
      for (const NodeId id : node.operands) {
        const Shape& shape = graph_[id].type.shape;
        operands.push_back(
            from({graph_, id}, flatten_index(broadcast_index(index, shape), shape).constant()));
      }
      return clone(graph_, node, operands);
    }
  }
  return reshape(slice(value, index, Shape(value.rank(), 1), Ints(value.rank(), 1)), {});
}

std::optional<Elements> KnownValues::unchecked_elements(Value value) {
  if (dependence(value) == Dependence::Inputs || !is_shape_sized(value.type())) return std::nullopt;
  const auto elements_of = [&](Value each) -> std::optional<Elements> {
    if (dependence(each) == Dependence::Dims) return elements_.at(each.id());
    const auto constant = is_shape_sized(each.type()) ? find_tensor(each) : std::nullopt;
    return constant ? to_elements(*constant) : std::nullopt;
  };
  const auto done = [&](NodeId id) {
    return dependences_[id] == Dependence::Constants || elements_.contains(id);
  };
  for (const NodeId id : pending(value, done)) {
    const auto& elements = elements_[id] = evaluate_symbolically({graph_, id}, elements_of);
    const auto takes_a_check = [&](const Dim& element) {
      return !provably_less(0, where_exact(element, graph_[id].type.dtype));
    };
    const auto is_inexact = [&](NodeId operand) { return inexact_.contains(operand); };
    if (elements && (std::ranges::any_of(*elements, takes_a_check) ||
                     std::ranges::any_of(graph_[id].operands, is_inexact))) {
      inexact_.insert(id);
    }
  }
  return elements_of(value);
}

Elements KnownValues::elements(Value value) {
  if (auto found = find_elements(value)) return *found;
  if (auto found = to_elements(tensor(value))) return *found;
  fail("it must hold whole numbers");
}

Value KnownValues::simplify(Value value) {
  if (dependence(value) != Dependence::Dims) return value;
  const auto found = unchecked_elements(value);
  return found && !inexact_.contains(value.id()) ? materialize(graph_, value.type(), *found)
                                                 : value;
}

}  // namespace tenon::frontend
