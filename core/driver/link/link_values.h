// While linking: the buffers that hold each value, and the steps of each scope.
#pragma once

#include <map>
#include <vector>

#include "tenon/driver/link.h"

namespace tenon::driver {

class LinkedValues {
 public:
  // Both must outlive this.
  LinkedValues(const Graph& graph, LinkedProgram& linked);

  // The scope of a node, named as scope_ends does.
  NodeId scope_of(NodeId id) const { return scopes_[id]; }
  // A scope's steps join those of the scope around it when it closes.
  std::vector<LinkedProgram::Step>& steps(NodeId scope) { return steps_[scope]; }

  size_t add_buffer(Program::Buffer buffer, Memory memory);
  size_t add_constant(const Tensor& tensor, Memory memory);
  Memory memory_of(size_t buffer) const { return linked_.buffers[buffer].memory; }

  // Asks for a value to go straight to a buffer of its size. The first request counts.
  void prefer(NodeId id, size_t buffer) { preferred_.emplace(id, buffer); }
  // Room for a value.
  size_t reserve(NodeId id, Memory memory);
  // Says where a value is made.
  void place(NodeId id, size_t buffer);

  // A buffer that holds a value without a further copy; on the host if there is one.
  size_t find(NodeId id);
  // The buffer that holds a value in `memory`. Any copies that this takes are made in the value's
  // own scope, so a loop does not repeat them.
  size_t fetch(NodeId id, Memory memory);
  // Sees to it that the value is in `destination`, by a step of `scope` if need be.
  void deliver(NodeId id, size_t destination, NodeId scope, std::optional<Dim> offset = {});

 private:
  const Graph& graph_;
  LinkedProgram& linked_;
  std::vector<NodeId> scopes_;
  std::map<NodeId, std::vector<LinkedProgram::Step>> steps_;
  std::map<NodeId, size_t> preferred_;
  // Where each value is made, and the buffers that hold it so far.
  std::vector<Memory> homes_;
  std::map<std::pair<NodeId, Memory>, size_t> copies_;
};

}  // namespace tenon::driver
