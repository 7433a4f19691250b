#include "tenon/driver/pins.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "tenon/support/suggest.h"

namespace tenon::driver {
namespace {

// "LayerNorm" for layer_norm.
std::string camel_case(std::string_view name) {
  std::string result;
  for (const auto word : std::views::split(name, '_')) {
    result += static_cast<char>(std::toupper(word.front()));
    result.append(word.begin() + 1, word.end());
  }
  return result;
}

}  // namespace

PinMatcher::PinMatcher(const std::vector<Pin>& pins, const std::vector<Target>& targets,
                       const std::map<std::string, std::string>& operators)
    : operators_(operators) {
  for (const Pin& pin : pins) {
    const auto target = std::ranges::find(targets, pin.target.text, &Target::name);
    if (target != targets.end()) pins_.emplace_back(&pin, target - targets.begin());
  }
}

bool PinMatcher::selects(const Pin& pin, const Node& node) const {
  if (!is_computed(node)) return false;
  // A name such as "blocks[0]" is no glob for itself, but stands for itself all the same.
  if (pin.nodes && *pin.nodes != node.origin &&
      ::fnmatch(pin.nodes->c_str(), node.origin.c_str(), 0) != 0) {
    return false;
  }
  if (pin.ops.empty()) return pin.nodes.has_value();
  const auto in_model = operators_.find(node.origin);
  return std::ranges::any_of(pin.ops, [&](const std::string& name) {
    // "Softmax" also means one that the model spells out and a pass has recognised.
    return (in_model != operators_.end() && name == in_model->second) || name == name_of(node.op) ||
           (class_of(node.op) == OpClass::Composite && name == camel_case(name_of(node.op)));
  });
}

Pinned PinMatcher::apply(const Graph& graph) const {
  Pinned pinned(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const auto& [pin, target] : pins_) {
      if (!pinned[id] && selects(*pin, graph[id])) pinned[id] = target;
    }
  }
  return pinned;
}

bool PinMatcher::divides_attention(const Graph& graph) const {
  const Pinned pinned = apply(graph);
  // The softmax, if any, from which each node comes by elementwise and movement operations alone.
  std::vector<std::optional<NodeId>> softmax(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op op = graph[id].op;
    if (op == Op::Softmax) softmax[id] = id;
    for (const NodeId operand : graph[id].operands) {
      if (!softmax[operand]) continue;
      if (op == Op::MatMul && pinned[id] != pinned[*softmax[operand]]) return true;
      if (class_of(op) == OpClass::Elementwise || class_of(op) == OpClass::Movement) {
        softmax[id] = softmax[operand];
      }
    }
  }
  return false;
}

std::vector<std::string> PinMatcher::warnings(const Graph& graph) const {
  std::vector<std::string> result;
  for (const auto& entry : pins_) {
    const Pin& pin = *entry.first;
    const auto is_selected = [&](NodeId id) { return selects(pin, graph[id]); };
    if (std::ranges::any_of(std::views::iota(NodeId{0}, graph.size()), is_selected)) continue;
    result.push_back(located(
        pin.target.origin,
        fmt::format("the pin to {} selects no node: the model has none such, or the passes have "
                    "merged it into another. --dump-ir shows the nodes",
                    pin.target.text)));
  }
  return result;
}

void check_pins(const std::vector<Pin>& pins, const std::vector<std::vector<Target>>& variants) {
  std::set<std::string> listed;
  for (const Target& target : std::views::join(variants)) listed.insert(target.name);
  for (const Pin& pin : pins) {
    const auto& [name, origin] = pin.target;
    if (listed.contains(name)) continue;
    fail_at(origin,
            "a pin names the target '{}', which is not listed{}\nThe listed targets are: {}. "
            "List it too, or change the pin",
            name, did_you_mean(name, listed), fmt::join(listed, ", "));
  }
}

}  // namespace tenon::driver
