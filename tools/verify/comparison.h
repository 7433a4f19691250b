// Compares a tensor with its reference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenon/ir/tensor.h"

namespace tenon::driver {

// A float may be off by `absolute` plus `relative` times its own magnitude. Infinities, NaNs,
// integers and booleans must be the same.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-6;
  // Whether the packed products that allow it have rounded their activations to 8 bits.
  bool rounds_activations = false;

  // `relative`, which for a 16-bit float grows by four of its roundings.
  double share(DType dtype) const;
};

// For each element, an error that it may have however small it is, as after a cancellation. An
// empty one allows none.
using Slack = std::vector<double>;

struct Comparison {
  std::string name;  // Of an output, or the model's name for a node.
  int64_t elements = 0;
  int64_t mismatches = 0;
  // Elements that agree, but prove nothing: those that are NaN on both sides, and those whose
  // error only a slack beyond `widest_error` excuses.
  int64_t nans = 0;
  int64_t ill_conditioned = 0;
  // The element whose error is largest beside what it is allowed. The error is infinite where
  // only one side is finite.
  double error = 0;
  double allowed_error = 0;
  Ints index;
  Scalar expected;
  Scalar actual;
  // Sizes that data decide can differ too. Every element then counts as a mismatch.
  Ints expected_shape;
  Ints actual_shape;
};

// The tensors must have the same dtype.
Comparison compare(std::string name, const Tensor& expected, const Tensor& actual,
                   const Tolerance& tolerance, const Slack& slack = {});

// The tolerance's share of the largest finite element. Masks, which are -1e9 or lower, do not
// count.
double widest_error(const Tensor& expected, const Tolerance& tolerance);

// For a tensor whose computation is not known: the tolerance's share of a few times the median
// magnitude, in the tensor or at the element's place along the last axis. A few huge values do not
// move it.
Slack typical_slack(const Tensor& expected, const Tolerance& tolerance);

// "2 of 6 elements differ; at [0, 1] it is 3, but should be 4".
std::string describe_difference(const Comparison& comparison);

}  // namespace tenon::driver
