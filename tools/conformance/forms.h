// The ways in which the kit uses each operation.
#pragma once

#include <vector>

#include "tenon/conformance/sample.h"

namespace tenon::conformance {

// In the order of the operations, with at least one form for each that a target can be asked to
// compute. Where the kit has none, the form throws a TENON_BUG that says so.
std::vector<Form> all_forms();

// A loop, whose passes launch the same steps with other buffers and dims.
Form form_with_loop();

// A gather with an index that is out of range.
Form form_with_bad_index();

}  // namespace tenon::conformance
