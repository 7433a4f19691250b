// Hands lists and bytes, such as graphs with their weights, from a child process to its parent.
#pragma once

#include "tenon/abi/call.h"
#include "tenon/compile/memory_file.h"

namespace tenon::tuning {

// Make it before the child.
class Parcel {
 public:
  void put(const abi::Value& value) const;
  abi::Value take() const;

 private:
  compiler::MemoryFile file_;
};

}  // namespace tenon::tuning
