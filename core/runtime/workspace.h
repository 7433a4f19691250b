// The memory that a session owns: its state, and what its steps work in.
#pragma once

#include <vector>

#include "tenon/runtime/model.h"

namespace tenon::runtime {

class Workspace {
 public:
  // Allocations that grow start empty.
  explicit Workspace(const Model& model);

  // Null and 0 for an allocation of another kind.
  void* memory(size_t allocation) const { return blocks_[allocation].memory; }
  uint64_t bytes(size_t allocation) const { return blocks_[allocation].bytes; }

  // Makes room for at least `bytes`. On the host it keeps the first `kept`. No device may have work
  // queued on the old memory.
  void grow(size_t allocation, uint64_t bytes, uint64_t kept);

 private:
  struct Block {
    void* memory = nullptr;
    uint64_t bytes = 0;
    Mapping on_host;
    Handle on_device;
  };

  Block allocate(size_t allocation, uint64_t bytes) const;

  const Model& model_;
  std::vector<Block> blocks_;
};

}  // namespace tenon::runtime
