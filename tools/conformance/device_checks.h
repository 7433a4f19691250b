// Holds a plugin's runtime half to execution.h, by calling its tables directly. The runtime must
// have opened the target, which shows that they are complete.
#pragma once

#include "tenon/conformance/operation_checks.h"

namespace tenon::conformance {

// The loader refuses a feature and a payload that it does not know.
Outcome check_loader(const Subject& subject, const Announce& announce);

// For a target with a device: memory and queues behave.
Outcome check_device(const Subject& subject, const Announce& announce);

}  // namespace tenon::conformance
