#include "tenon/sdk/frontend/gradient_trace.h"

#include <algorithm>

#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/sdk/frontend/gradient_rules.h"
#include "tenon/sdk/frontend/run_time_dims.h"

namespace tenon::frontend {

Symbol Trace::rename(const Symbol& symbol) {
  Symbol fresh = symbol;
  fresh.name += fmt::format("'{}", graph_.size());
  return symbols_[symbol] = fresh;
}

Value Trace::operator[](NodeId original) const {
  const auto found = copies_.find(original);
  return found == copies_.end() ? Value(graph_, original) : found->second;
}

void Trace::copy(NodeId first, NodeId last) {
  for (NodeId id = first; id < last; ++id) {
    const Node& node = source_[id];
    // The original has checked it.
    const bool is_checked = node.op == Op::Require && &source_ == &graph_ &&
                            (node.operands.empty() || node.operands[0] < first);
    if (!copies_.contains(id) && node.op != Op::Input && !is_checked) copy_node(id);
  }
}

Node Trace::renamed(Node node) const {
  const auto replacement = [&](const Symbol& symbol) {
    return symbols_.contains(symbol) ? std::optional<Dim>(symbols_.at(symbol)) : std::nullopt;
  };
  for (Dim& size : node.type.shape) size = size.substitute(replacement);
  for (auto& [name, dims] : node.attributes) {
    for (Dim& dim : dims) dim = dim.substitute(replacement);
  }
  if (!node.composite ||
      std::ranges::none_of(node.composite->body.symbols(),
                           [&](const Symbol& symbol) { return symbols_.contains(symbol); }))
    return node;
  const Graph& body = node.composite->body;
  Composite composite{node.composite->name, node.composite->attributes};
  for (NodeId id = 0; id < body.size(); ++id) {
    const auto input = std::ranges::find(body.inputs(), id, &Graph::Port::node);
    Node part = renamed(body[id]);
    input == body.inputs().end() ? composite.body.add(std::move(part))
                                 : composite.body.add_input(input->name, part.type);
  }
  for (const auto& [name, id] : body.outputs()) composite.body.add_output(name, id);
  node.composite = std::make_shared<const Composite>(std::move(composite));
  return node;
}

void Trace::copy_node(NodeId id) {
  const Node& original = source_[id];
  for (const Symbol& symbol : symbols_set_by(original)) {
    if (!symbols_.contains(symbol) && (&source_ == &graph_ || original.op == Op::Loop))
      rename(symbol);
  }
  Node node = renamed(original);
  for (NodeId& operand : node.operands) operand = (*this)[operand].id();
  if (node.op == Op::EndLoop) return close_loop(id, std::move(node));
  const bool has_varying_operand =
      node.op == Op::Loop
          ? loop_varies(id)
          : std::ranges::any_of(node.operands, [&](NodeId each) { return varies(each); });
  const Value copy = copies_[id] = graph_.add(std::move(node));
  if (copy.op() == Op::Carried)
    carried_[copy.operand(0).id()][copy.node().integer("position")] = copy;
  const bool is_picked = copy.op() == Op::Carried || copy.op() == Op::Result;
  const bool passes = is_picked ? is_float(copy.dtype())
                                : class_of(copy.op()) == OpClass::Control || passes_variation(copy);
  if (has_varying_operand && passes) variation_.varying.insert(copy.id());
}

// All its floats count as varying, if anything does that it takes from outside.
bool Trace::loop_varies(NodeId header) const {
  for (NodeId id = header;; ++id) {
    const Node& node = source_[id];
    if (std::ranges::any_of(node.operands, [&](NodeId each) {
          return each < header && varies((*this)[each].id());
        }))
      return true;
    if (node.op == Op::EndLoop && node.operands[0] == header) return false;
  }
}

void Trace::close_loop(NodeId id, Node footer) {
  const Value header(graph_, footer.operands[0]);
  const bool is_taped = varies(header.id()) && header.node().dims("dims").empty();
  const size_t first_taped = footer.operands.size() - 1;
  const std::map<int64_t, Value>& carried = carried_[header.id()];
  if (is_taped) {
    for (const auto& [position, value] : carried) footer.operands.push_back(value.id());
    // The tape of a loop with no limit grows as it runs.
    Dim& passes = footer.attributes.at("passes")[0];
    if (!footer.dims("dims").empty() && !passes.is_open() && passes.bounds().max > kMaxOpenSize) {
      const Symbol original = *source_[id].dims("passes")[0].as_symbol();
      passes = symbols_[original] =
          Symbol::named(rename(original).name, {0, kMaxOpenSize}, kTypicalSize);
      footer.attributes.at("dims") = {passes};
    }
  }
  const Value end = copies_[id] = graph_.add(std::move(footer));
  if (varies(header.id())) variation_.varying.insert(end.id());
  if (!is_taped) return;
  std::vector<Value>& tape = variation_.tapes[end.id()];
  tape.resize(header.node().operands.size());
  auto next = static_cast<int64_t>(first_taped);
  for (const auto& [position, value] : carried)
    tape[position] = operation(Op::Result, {end}, {{"position", {next++}}});
}

}  // namespace tenon::frontend
