// What a model holds, without its weights.
#pragma once

#include "model.h"
#include "plugin_operators.h"

namespace tenon::onnx {

// The JSON of wire::ImportRequest::describe.
std::string describe(const Model& model, const PluginOperators& foreign, bool is_decoder);

}  // namespace tenon::onnx
