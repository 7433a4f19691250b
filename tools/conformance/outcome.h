// Each case of the kit is a check that runs in a process of its own.
#pragma once

#include "tenon/verify/isolation.h"

namespace tenon::conformance {

using driver::Announce;
using driver::Check;
using driver::Outcome;
using driver::Verdict;

}  // namespace tenon::conformance
