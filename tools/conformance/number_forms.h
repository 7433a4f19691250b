// Forms with quantised, packed, few-bit and sparse operands, for which targets have other kernels.
#pragma once

#include <vector>

#include "tenon/conformance/sample.h"

namespace tenon::conformance {

std::vector<Form> number_forms();

}  // namespace tenon::conformance
