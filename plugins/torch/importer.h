// Turns an exported program into a graph.
#pragma once

#include "nodes.h"
#include "tenon/ir/wire.h"

namespace tenon::torch {

// A weight that the program changes becomes state. An input that it changes, NAME, is also the
// output "mutated.NAME".
wire::Imported import_program(const Archive& archive, const Program& program,
                              const wire::ImportRequest& request, const PluginOperators& foreign);

// Of the nodes outside subgraphs. No weight is read.
Refusals find_refusals(const Program& program, const PluginOperators& foreign);

}  // namespace tenon::torch
