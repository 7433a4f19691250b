#include "known_values.h"

#include <algorithm>
#include <ranges>

#include "messages.h"
#include "tenon/ir/evaluate.h"

namespace tenon::onnx {
namespace {

// Of all the tensors that are computed to find one value.
constexpr int64_t kMaxEvaluatedBytes = int64_t{1} << 28;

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
    Dependence most = is_constant(dims_used_by(node)) ? Dependence::Constants : Dependence::Dims;
    for (const NodeId operand : node.operands) most = std::max(most, dependences_[operand]);
    const bool is_opaque = node.op == Op::Input || class_of(node.op) == OpClass::Control;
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

bool KnownValues::is_affordable(Value value) const {
  int64_t bytes = 0;
  for (const NodeId id : pending(value, [&](NodeId id) { return tensors_.contains(id); })) {
    if (graph_[id].op != Op::Constant) bytes += graph_[id].type.bytes().constant();
    if (bytes > kMaxEvaluatedBytes) return false;
  }
  return true;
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
  if (find_elements(value)) return true;
  const auto is_cheap = [&](NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::Input) return samples_.contains(node.origin) && is_shape_sized(node.type);
    return class_of(node.op) != OpClass::Control && is_constant(dims_used_by(node));
  };
  return std::ranges::all_of(pending(value, [&](NodeId id) { return tensors_.contains(id); }),
                             is_cheap);
}

std::set<std::string> KnownValues::wished_inputs() const {
  std::set<std::string> names;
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
  if (!is_affordable(value)) fail("computing it takes over {} bytes", kMaxEvaluatedBytes);
  return evaluate(value);
}

std::optional<Tensor> KnownValues::find_tensor(Value value) {
  if (dependence(value) != Dependence::Constants || !is_affordable(value)) return std::nullopt;
  return evaluate(value);
}

std::optional<Elements> KnownValues::find_elements(Value value) {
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
    elements_[id] = evaluate_symbolically({graph_, id}, elements_of);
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
  const auto found = find_elements(value);
  return found ? materialize(graph_, value.type(), *found) : value;
}

}  // namespace tenon::onnx
