// Builds the graph of a decoder-only transformer, since GGUF stores none.
#pragma once

#include "model.h"
#include "tenon/ir/wire.h"

namespace tenon::gguf {

wire::Imported import_decoder(const Model& model, const wire::ImportRequest& request);

}  // namespace tenon::gguf
