// The custom operators that plugins define. The hook `op.mylib.scale` defines
// torch.ops.mylib.scale.
#pragma once

#include "call.h"
#include "tenon/abi/call.h"

namespace tenon::torch {

class PluginOperators {
 public:
  // From the second argument of an import hook.
  explicit PluginOperators(const abi::Value& hooks);

  bool defines(const NodeDef& node) const;
  // Tensors are its operands, and the other arguments its attributes.
  std::vector<Value> add(Call& call) const;

 private:
  std::map<std::string, abi::Value, std::less<>> hooks_;
};

}  // namespace tenon::torch
