#include "tenon/driver/link_control.h"

#include <algorithm>

#include "tenon/ir/control.h"
#include "tenon/ir/sample_sizes.h"

namespace tenon::driver {
namespace {

using Steps = std::vector<LinkedProgram::Step>;

void append_steps(Steps& steps, Steps more) { std::ranges::move(more, std::back_inserter(steps)); }

void add_assignment(Steps& steps, const Shape& dims, const Shape& values, const Node& cause) {
  if (!dims.empty()) steps.emplace_back(LinkedProgram::SetDims{dims, values, cause.origin});
}

// Skips the `count` steps that follow, where `condition` is positive.
void add_skip(Steps& steps, const Dim& condition, size_t count, const Node& cause) {
  if (provably_at_most(condition, 0)) return;
  steps.emplace_back(LinkedProgram::Jump{condition, static_cast<int64_t>(count) + 1, cause.origin});
}

}  // namespace

ControlLinker::ControlLinker(const Graph& graph, LinkedProgram& linked, LinkedValues& values,
                             std::map<NodeId, Memory> made_in)
    : graph_(graph),
      linked_(linked),
      values_(values),
      made_in_(std::move(made_in)),
      prologue_(prologue_of(graph)) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!std::ranges::binary_search(prologue_, id)) {
      for (Symbol& symbol : symbols_set_by(node)) late_.insert(std::move(symbol));
    }
    if (node.op != Op::Carried && node.op != Op::Result) continue;
    readers_.emplace(Slot(node.operands[0], node.integer("position")), id);
    if (node.op == Op::Result) made_in_[id] = memory_for_result(node);
  }
}

void ControlLinker::advance_to(NodeId end) {
  for (; next_ < end || (next_ < graph_.size() && !is_barrier(graph_[next_])); ++next_) {
    const Node& node = graph_[next_];
    if (is_barrier(node)) limits_.clear();
    switch (node.op) {
      case Op::SetDim:
      case Op::Require: link_dims(next_); break;
      case Op::Loop: open_loop(next_); break;
      case Op::EndLoop: close_loop(next_); break;
      case Op::If: open_branch(next_); break;
      case Op::EndIf: close_branch(next_); break;
      case Op::Carried:
      case Op::Result:
        values_.place(next_, buffers_.at({node.operands[0], node.integer("position")}));
        break;
      default: break;
    }
  }
}

bool ControlLinker::is_late(const Dim& dim) const {
  return std::ranges::any_of(dim.symbols(),
                             [&](const Symbol& symbol) { return late_.contains(symbol); });
}

void ControlLinker::check_limit(const Program::Limit& limit, const std::string& target, NodeId id,
                                const std::string& origin) {
  if (provably_at_most(limit.value, limit.most)) return;
  const Dim holds = limit.most + 1 - limit.value;
  if (!limits_.insert(holds).second) return;
  const NodeId scope = values_.scope_of(id);
  const bool is_early = scope == graph_.size() && !is_late(holds);
  const std::string message = fmt::format(
      "needs {{}} {}, but target {} allows {} when dims are open; give smaller inputs, compile for "
      "these sizes with --dim, or choose another target",
      limit.what, target, limit.most);
  (is_early ? linked_.prologue : values_.steps(scope))
      .emplace_back(LinkedProgram::Check{holds, message, {limit.value}, origin});
}

void ControlLinker::link_dims(NodeId id) {
  const Node& node = graph_[id];
  const bool is_early = std::ranges::binary_search(prologue_, id);
  Steps& steps = is_early ? linked_.prologue : values_.steps(values_.scope_of(id));
  if (node.op == Op::Require) {
    steps.emplace_back(
        LinkedProgram::Check{node.dims("holds")[0], node.message, node.dims("shown"), node.origin});
  } else if (node.operands.empty()) {
    add_assignment(steps, node.dims("dims"), node.dims("value"), node);
  } else {
    const size_t source = values_.find(node.operands[0]);
    steps.emplace_back(LinkedProgram::ReadDim{node.dims("dims")[0], source, node.origin});
  }
}

void ControlLinker::open_loop(NodeId start) {
  const NodeId end = values_.scope_of(start);
  const NodeId outer = values_.scope_of(end);
  const Node& header = graph_[start];
  add_assignment(values_.steps(outer), header.dims("dims"), header.dims("first"), header);
  for (size_t i = 0; i < header.operands.size(); ++i) {
    const std::optional<NodeId> typed = reader({start, i}) ? reader({start, i}) : reader({end, i});
    if (!typed) continue;
    const NodeId next = graph_[end].operands[i + 1];
    const Memory memory = best_memory(next);
    const size_t current = values_.add_buffer({.bytes = graph_[*typed].type.bytes()}, memory);
    buffers_[{start, i}] = buffers_[{end, i}] = current;
    spares_[{end, i}] = values_.add_buffer({.bytes = graph_[next].type.bytes()}, memory);
    prefer_within(end, next, spares_[{end, i}]);
    values_.deliver(header.operands[i], current, outer);
  }
}

void ControlLinker::close_loop(NodeId end) {
  const Node& footer = graph_[end];
  const Node& header = graph_[footer.operands[0]];
  const Dim& count = header.dims("count")[0];
  const Dim& index = header.dims("index")[0];
  Dim passes = footer.dims("passes")[0];
  if (passes == count) passes = add_counter(count.bounds().max);

  Steps swaps;
  for (size_t i = 0; i + 1 < footer.operands.size(); ++i) {
    const NodeId given = footer.operands[i + 1];
    if (const auto spare = spares_.find({end, i}); spare != spares_.end()) {
      values_.deliver(given, spare->second, end);
      swaps.emplace_back(LinkedProgram::Swap{buffers_[{end, i}], spare->second, header.origin});
    } else if (const std::optional<NodeId> stack = reader({end, i})) {
      buffers_[{end, i}] = values_.reserve(*stack, kHostMemory);
      values_.deliver(given, buffers_[{end, i}], end, index * graph_[given].type.bytes());
    }
  }

  Steps body;
  add_assignment(body, {passes, index}, {passes + 1, passes}, header);
  append_steps(body, std::move(values_.steps(end)));
  append_steps(body, std::move(swaps));
  Dim again = min(footer.dims("proceed")[0], count - passes);
  if (Shape dims = header.dims("dims"); !dims.empty()) {
    // The decision may rest on the sizes that are about to change.
    Shape sizes = footer.dims("next");
    sizes.push_back(min(max(again, 0), 1));
    again = dims.emplace_back(add_counter(1));
    add_assignment(body, dims, sizes, header);
  }
  body.emplace_back(LinkedProgram::Jump{again, -std::ssize(body), header.origin});

  Steps& steps = values_.steps(values_.scope_of(end));
  add_assignment(steps, {passes}, {0}, header);
  add_skip(steps, 1 - count, body.size(), header);
  append_steps(steps, std::move(body));
}

void ControlLinker::open_branch(NodeId start) {
  const NodeId middle = values_.scope_of(start);
  const NodeId end = values_.scope_of(middle);
  for (size_t i = 0; i + 1 < graph_[end].operands.size(); ++i) {
    const std::optional<NodeId> result = reader({end, i});
    if (!result) continue;
    buffers_[{end, i}] = values_.reserve(*result, best_memory(*result));
    // A buffer whose size is set as an arm ends cannot be written before that.
    if (changes_shape(end, i)) continue;
    for (const NodeId closer : {middle, end}) {
      prefer_within(closer, graph_[closer].operands[i + 1], buffers_[{end, i}]);
    }
  }
}

void ControlLinker::close_branch(NodeId end) {
  const NodeId middle = graph_[end].operands[0];
  const Node& header = graph_[graph_[middle].operands[0]];
  Steps first = finish_arm(middle, end, "then");
  Steps second = finish_arm(end, end, "else");
  add_skip(first, 1, second.size(), header);
  Steps& steps = values_.steps(values_.scope_of(end));
  add_skip(steps, 1 - header.dims("condition")[0], first.size(), header);
  append_steps(steps, std::move(first));
  append_steps(steps, std::move(second));
}

Steps ControlLinker::finish_arm(NodeId closer, NodeId end, std::string_view sizes) {
  const Node& footer = graph_[end];
  add_assignment(values_.steps(closer), footer.dims("dims"), footer.dims(sizes), footer);
  for (size_t i = 0; i + 1 < footer.operands.size(); ++i) {
    if (!reader({end, i})) continue;
    values_.deliver(graph_[closer].operands[i + 1], buffers_.at({end, i}), closer);
  }
  return std::move(values_.steps(closer));
}

std::optional<NodeId> ControlLinker::reader(const Slot& slot) const {
  const auto found = readers_.find(slot);
  return found == readers_.end() ? std::nullopt : std::optional(found->second);
}

Memory ControlLinker::best_memory(NodeId id) const {
  return made_in_.contains(id) ? made_in_.at(id) : kHostMemory;
}

Memory ControlLinker::memory_for_result(const Node& node) const {
  const NodeId end = node.operands[0];
  const size_t position = node.integer("position");
  const Node& opener = graph_[graph_[end].operands[0]];
  const Memory last = best_memory(graph_[end].operands[position + 1]);
  if (opener.op == Op::Loop) return position < opener.operands.size() ? last : kHostMemory;
  if (changes_shape(end, position)) return kHostMemory;
  return last != kHostMemory ? last : best_memory(opener.operands[position + 1]);
}

bool ControlLinker::changes_shape(NodeId end, size_t position) const {
  const Node& footer = graph_[end];
  return graph_[footer.operands[position + 1]].type !=
         graph_[graph_[footer.operands[0]].operands[position + 1]].type;
}

void ControlLinker::prefer_within(NodeId scope, NodeId id, size_t buffer) {
  if (values_.scope_of(id) == scope) values_.prefer(id, buffer);
}

Dim ControlLinker::add_counter(int64_t most) {
  return linked_.symbols.emplace_back(Symbol::fresh("", {0, std::max<int64_t>(most, 1)}));
}

}  // namespace tenon::driver
