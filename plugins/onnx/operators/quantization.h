// What the standard's quantised operators share with those of ONNX Runtime.
#pragma once

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {

// Zero points and scales that are one value, or that broadcast to their tensor already, stay as
// they are. A longer vector runs along `axis`.
Value dequantize(Value q, Value scale, Value zero, int64_t axis = -1);
// The input at `index`, as float32, by the scale and the optional zero point that follow it.
Value dequantized_input(Call& call, size_t index, int64_t axis = -1);
// The same as int32, less the zero point at `zero_index` but not scaled.
Value centred_input(Call& call, size_t index, size_t zero_index, int64_t axis = -1);
// A bias, which is int32 at `scale`.
Value dequantized_bias(Value bias, Value scale);

// A result's scale and zero point: the inputs at `index` and, unless it is 0 of `dtype`, after it.
class OutputQuantization {
 public:
  OutputQuantization(Call& call, size_t index, DType dtype);

  Value operator()(Value y) const { return operation(Op::Quantize, {y, scale_, zero_}); }

 private:
  Value scale_;
  Value zero_;
};

// The uint8 tensor, its scale and its zero point.
std::vector<Value> quantize_dynamically(Value x);

Results import_quantize_linear(Call& call);
Results import_dequantize_linear(Call& call);

}  // namespace tenon::onnx
