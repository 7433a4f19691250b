// Importing an operator that another plugin defines, with an `op.` hook (sdk/operator_call.h).
#pragma once

#include "tenon/ir/composite.h"
#include "tenon/ir/wire.h"

namespace tenon::frontend {

struct OperatorUse {
  // With its domain.
  std::string name;
  // By position. An optional one that is not given is absent.
  std::map<size_t, Value> operands;
  std::map<std::string, Composite::Attribute, std::less<>> attributes;
};

std::vector<abi::Value> hook_arguments(const OperatorUse& use);

// Adds a named composite whose body is the hook's answer, and gives its results. If an operand
// before the last is absent, the attribute "operand-positions" lists those that are there. An
// answer with control flow is added as it is.
std::vector<Value> add_operator(Graph& graph, const OperatorUse& use, const abi::Value& reply);

// Both of those, for one of the hooks that an importer is given.
std::vector<Value> expand_by_hook(Graph& graph, const OperatorUse& use, const abi::Value& hook);

}  // namespace tenon::frontend
