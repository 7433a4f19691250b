// The inputs that a program's caller gives, and the symbols that their sizes bind.
#pragma once

#include "scope.h"
#include "tenon/ir/wire.h"
#include "tenon/sdk/frontend/ports.h"

namespace tenon::torch {

// An input of this name is the key of every random operator.
inline constexpr std::string_view kSeedInput = "tenon.seed";

// A size that is no lone symbol has no name.
PortDef port_of(const GraphDef& graph, const std::string& name, const Argument& value);

// Adds the inputs to the graph and to the scope, with the checks of the program's guards.
void add_inputs(Graph& graph, KnownValues& known, Scope& scope, const Program& program,
                const wire::ImportRequest& request);

}  // namespace tenon::torch
