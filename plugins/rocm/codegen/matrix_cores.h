// AMD's instructions for multiplying small matrices.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "tenon/sdk/gpu/matrix_unit.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::rocm {

struct MatrixCores {
  sdk::gpu::MatrixUnit unit;
  // Must stand before the kernels.
  std::string prelude;
};

// Empty unless all the chips have the same: they share their kernels.
MatrixCores matrix_cores_of(const std::set<std::string>& chips);
void add_matrix_intrinsics(sdk::Dialect& dialect);

}  // namespace tenon::rocm
