// From a Model to a Graph.
#pragma once

#include "decoder_folder.h"
#include "model.h"
#include "plugin_operators.h"
#include "tenon/ir/wire.h"

namespace tenon::onnx {

bool is_supported(const std::string& type, const PluginOperators& foreign);

wire::Imported import_model(const Model& model, const wire::ImportRequest& request,
                            const PluginOperators& foreign);
// As a language model.
wire::Imported import_decoder(const Model& model, const DecoderFolder& folder,
                              const wire::ImportRequest& request, const PluginOperators& foreign);

}  // namespace tenon::onnx
