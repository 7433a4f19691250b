// Operators that other plugins define, with `op.<domain>.<name>` hooks.
#pragma once

#include "call.h"
#include "tenon/abi/call.h"

namespace tenon::onnx {

// By qualified type. Tenon's own operator of a type comes before one of these.
using PluginOperators =
    std::map<std::string, std::function<std::vector<Value>(const NodeDef&, Call&)>>;

// From the import hook's second argument. They are valid during that call.
PluginOperators read_plugin_operators(const abi::Value& hooks);

}  // namespace tenon::onnx
