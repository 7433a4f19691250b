// Samples of a plugin's own operators, from the definitions that its `op.` hooks give.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/conformance/sample.h"

namespace tenon::conformance {

struct OperatorSamples {
  std::vector<Sample> samples;
  // Why the hook refused the plainest call, if it did.
  std::string refusal;
};

// Calls the hook with operands of several counts, shapes and types, as inputs and as weights, and
// with made-up attributes. Keeps a few answers of each type.
OperatorSamples sample_operator(const abi::Context& context, const std::string& hook);

}  // namespace tenon::conformance
