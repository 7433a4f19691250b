// The parts of bind_graph.
#pragma once

#include "bindings.h"
#include "tenon/ir/graph.h"

namespace tenon::python {

void bind_graph_functions(nb::module_& module, nb::class_<Value>& value);
void bind_graph_driver(nb::module_& module);

}  // namespace tenon::python
