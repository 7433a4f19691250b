// Compares a tensor with its reference.
#pragma once

#include <string>

#include "tenon/ir/tensor.h"

namespace tenon::driver {

// A float may be off by `absolute` plus `relative` times the largest finite magnitude in the
// reference tensor. A mask, which is -1e9 or lower, is measured against itself alone. Infinities,
// NaNs, integers and booleans must be the same. For a 16-bit float, `relative` grows by four of
// its roundings.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-6;
  // Measures each element against its own magnitude instead of the largest.
  bool each_alone = false;
};

struct Comparison {
  std::string name;  // Of an output, or the model's name for a node.
  int64_t elements = 0;
  int64_t mismatches = 0;
  double allowed_error = 0;
  // The element with the largest error, which is infinite where either side is not finite.
  double largest_error = 0;
  Ints index;
  Scalar expected;
  Scalar actual;
  // Sizes that data decide can differ too. Every element then counts as a mismatch.
  Ints expected_shape;
  Ints actual_shape;
};

// The tensors must have the same dtype.
Comparison compare(std::string name, const Tensor& expected, const Tensor& actual,
                   const Tolerance& tolerance);

// "2 of 6 elements differ; at [0, 1] it is 3, but should be 4".
std::string describe_difference(const Comparison& comparison);

}  // namespace tenon::driver
