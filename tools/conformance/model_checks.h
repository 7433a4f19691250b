// Compiles as a user would, with every pass and beside the configured targets, and verifies.
#pragma once

#include "tenon/conformance/operation_checks.h"

namespace tenon::conformance {

// A vendor's model. It is skipped if the target takes none of it. `target` is null for a plugin
// that has none.
Outcome check_model(const abi::Context& context, const driver::Target* target,
                    const wire::ImportRequest& model, std::optional<double> tolerance,
                    const Announce& announce);

// The `op.` hook gives a definition that the evaluator can run.
Outcome check_definition(const abi::Context& context, const std::string& hook,
                         const Announce& announce);

// The target computes that definition: alone where it claims all of it, and after the passes
// wherever it claims any.
Outcome check_operator(const Subject& subject, const std::string& hook, const Announce& announce);

}  // namespace tenon::conformance
