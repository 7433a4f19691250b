// The functions that a model defines for itself.
#pragma once

namespace onnx {
class ModelProto;
}

namespace tenon::onnx {

// Replaces each call by the function's body, whose nodes are named "CALL/NODE".
void inline_local_functions(::onnx::ModelProto& model);

}  // namespace tenon::onnx
