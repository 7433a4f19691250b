// Strings and narrow numbers stay what they are through the operators that only move elements.
#pragma once

#include "call.h"

namespace tenon::onnx {

void pass_on_contents(const NodeDef& node, Call& call);

}  // namespace tenon::onnx
