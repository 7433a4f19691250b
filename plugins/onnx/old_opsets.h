// Opsets 1 to 6, where they differ from 7 in attributes alone.
#pragma once

#include "model.h"

namespace tenon::onnx {

void restate_old_attributes(NodeDef& node, int64_t opset);

}  // namespace tenon::onnx
