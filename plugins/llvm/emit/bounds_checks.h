// A mode for finding faults in kernels, which -check-bounds turns on.
#pragma once

#include "tenon/ir/kernel.h"

namespace tenon::cpu {

// The same kernel, whose launch fails if it reads or writes outside a buffer. The accesses stay as
// they were, and the checks trust no symbol's range.
loop::Kernel with_bounds_checks(loop::Kernel kernel);

}  // namespace tenon::cpu
