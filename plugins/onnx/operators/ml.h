// What the operators of ai.onnx.ml share. Where their text is silent, they follow ONNX Runtime,
// which their converters are tested against.
#pragma once

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {

// The first input as [rows, features], of F32 or, if it `keeps_double`, F64.
Value feature_rows(Call& call, bool keeps_double = false);
// An attribute's floats, as a constant of `shape`, in which one size may be -1.
Value real_attribute(Call& call, std::string_view name, Ints shape = {-1});

// In the order of TreeEnsemble's codes.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform read_post_transform(Call& call);
Value transformed(Value scores, PostTransform transform);
// The scores of two classes from that of the second, which is a probability or else a margin.
Value two_scores(Value score, PostTransform transform, bool is_probability);

class ClassLabels {
 public:
  // They are `classlabels_strings`, or else the attribute `integers`.
  ClassLabels(Call& call, std::string_view integers);

  int64_t count() const { return std::ssize(labels_); }
  // Both give the operator's first output, from [rows, 1] of indices or flags, or [rows, classes].
  Value of_indices(Value indices) const;
  Value of_greatest(Value scores) const;

 private:
  Ints labels_;
};

// For each element of `x`, the value of the last equal key, or `otherwise`. NaN equals NaN.
Value look_up(Value x, const Tensor& keys, const Tensor& values, Scalar otherwise);

}  // namespace tenon::onnx
