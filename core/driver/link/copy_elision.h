// Makes updates in place, by removing the copies that they start with.
#pragma once

#include "tenon/driver/link.h"

namespace tenon::driver {

// Where a copy within one memory is the last use of its source and the first of its destination,
// the two become one buffer and the copy goes.
void elide_copies(LinkedProgram& program);

}  // namespace tenon::driver
