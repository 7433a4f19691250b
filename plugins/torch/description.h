// What `tenon inspect` shows of an exported program.
#pragma once

#include "plugin_operators.h"

namespace tenon::torch {

// The JSON that wire::ImportRequest::describe asks for. It also has `refusals`: by a node's name,
// why that node cannot be imported.
std::string describe(const Program& program, const PluginOperators& foreign);

}  // namespace tenon::torch
