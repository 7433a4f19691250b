// Decides where every buffer of a program lies.
#pragma once

#include <optional>
#include <vector>

#include "tenon/driver/link.h"

namespace tenon::driver {

struct BufferAssignment {
  // Ports, constants and state are allocations of their own; temporaries share the workspace.
  struct Allocation {
    Program::Buffer::Role role = Program::Buffer::Role::Temporary;
    size_t index = 0;
    int64_t bytes = 0;
    Memory memory = kHostMemory;
    bool is_state = false;
    // It holds one buffer of an open size at a time, and `bytes` are those for typical sizes.
    bool grows = false;
  };

  std::vector<Allocation> allocations;
  std::vector<std::optional<MemoryPlan::Position>> positions;  // Of each buffer that a step uses.
  int64_t workspace_bytes = 0;
  int64_t workspace_lower_bound_bytes = 0;
};

// Of the memory in which a target works, by its attributes.
MemoryLimits memory_limits(const Target& target);

// Buffers are planned at the upper bounds of their sizes, and one that a device cannot hold is an
// error. Those of open sizes take turns in allocations that grow.
BufferAssignment assign_buffers(const LinkedProgram& program);

}  // namespace tenon::driver
