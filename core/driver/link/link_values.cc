#include "tenon/driver/link_values.h"

#include "tenon/ir/control.h"

namespace tenon::driver {

LinkedValues::LinkedValues(const Graph& graph, LinkedProgram& linked)
    : graph_(graph),
      linked_(linked),
      scopes_(scope_ends(graph)),
      homes_(graph.size(), kHostMemory) {}

size_t LinkedValues::add_buffer(Program::Buffer buffer, Memory memory) {
  linked_.buffers.push_back({std::move(buffer), memory});
  return linked_.buffers.size() - 1;
}

size_t LinkedValues::add_constant(const Tensor& tensor, Memory memory) {
  linked_.constants.push_back(tensor);
  return add_buffer(
      {Program::Buffer::Role::Constant, linked_.constants.size() - 1, std::ssize(tensor.bytes())},
      memory);
}

size_t LinkedValues::reserve(NodeId id, Memory memory) {
  const auto preferred = preferred_.find(id);
  if (preferred != preferred_.end() && memory_of(preferred->second) == memory) {
    return preferred->second;
  }
  return add_buffer({.bytes = graph_[id].type.bytes()}, memory);
}

void LinkedValues::place(NodeId id, size_t buffer) {
  homes_[id] = memory_of(buffer);
  copies_[{id, homes_[id]}] = buffer;
}

size_t LinkedValues::find(NodeId id) {
  return fetch(id, copies_.contains({id, kHostMemory}) ? kHostMemory : homes_[id]);
}

size_t LinkedValues::fetch(NodeId id, Memory memory) {
  if (const auto found = copies_.find({id, memory}); found != copies_.end()) return found->second;
  if (graph_[id].op == Op::Constant) return add_constant(graph_[id].tensor, memory);
  if (memory != kHostMemory) fetch(id, kHostMemory);
  const size_t destination = reserve(id, memory);
  deliver(id, destination, scopes_[id]);
  return copies_[{id, memory}] = destination;
}

void LinkedValues::deliver(NodeId id, size_t destination, NodeId scope, std::optional<Dim> offset) {
  const Memory memory = memory_of(destination);
  const auto held = copies_.find({id, memory});
  if (graph_[id].type.bytes() == 0 || (held != copies_.end() && held->second == destination))
    return;
  size_t source = 0;
  if (held != copies_.end()) {
    source = held->second;
  } else {
    source = memory == kHostMemory ? find(id) : fetch(id, kHostMemory);
  }
  steps_[scope].emplace_back(
      LinkedProgram::Copy{source, destination, graph_[id].origin, std::move(offset)});
}

}  // namespace tenon::driver
