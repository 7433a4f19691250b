// From TensorProto to Tensor.
#pragma once

#include "files.h"
#include "tenon/ir/tensor.h"

namespace onnx {
class TensorProto;
}

namespace tenon::onnx {

// As LazyTensor::read, for any but strings. Refers to the bytes of `proto`, which `owner` keeps
// alive, wherever it can.
Tensor read_tensor(const ::onnx::TensorProto& proto, const std::shared_ptr<const void>& owner,
                   ExternalData& external);

}  // namespace tenon::onnx
