// Matches a nest's innermost loops with an intrinsic.
#pragma once

#include "tenon/ir/te/elements.h"
#include "tenon/ir/te/plan.h"

namespace tenon::te {

// The call that does what the loops from `block_start` do, or an error that says how they differ.
// In `axes`, the variables of those loops are left as they are.
loop::Call match_intrinsic(const ScheduleState& schedule, const Nest& nest, const Bindings& axes,
                           const AddressOf& address_of);

}  // namespace tenon::te
