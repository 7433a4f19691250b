// Each case of the kit is a check that runs in a process of its own.
#pragma once

#include "tenon/serve/isolation.h"

namespace tenon::conformance {

using serve::Announce;
using serve::Check;
using serve::Outcome;
using serve::Verdict;

}  // namespace tenon::conformance
