// How a stage's annotations run on one kind of device.
#pragma once

#include "tenon/ir/te/plan.h"

namespace tenon::te {

// Sets the roles of the nest's loops and its `block_start`, or refuses the annotations.
void assign_roles(Nest& nest, const ScheduleState& schedule, Form form);

}  // namespace tenon::te
