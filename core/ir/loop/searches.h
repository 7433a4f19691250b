// The order in which things sort, as the primitives that search by bisection have it.
#pragma once

#include "tenon/ir/kernel_builder.h"

namespace tenon {

// Whether `a` comes strictly before `b`. NaN is greater than every number.
loop::Value sorts_before(loop::Builder& builder, loop::Value a, loop::Value b, bool descending);

}  // namespace tenon
