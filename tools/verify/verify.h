// Checks a compiled model against the reference evaluator.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tenon/compile/compile.h"
#include "tenon/verify/comparison.h"

namespace tenon::driver {

struct Verification {
  compiler::Summary summary;
  // The variant that ran: the first that this machine can run.
  size_t variant = 0;
  std::vector<Comparison> outputs;
  // Where an output differs: a node whose result differs while all that it is computed from agree.
  // It is absent if no node is to blame, as when an output is a plain copy.
  std::optional<Comparison> first_difference;
  // That node's operator.
  std::string operation;
  // Values at a rounding tie that the compiled model rounded otherwise than the evaluator.
  int64_t ties = 0;
  // The model's nodes that these inputs do not reach.
  std::set<std::string> unreached;

  // Whether no output differs.
  bool passed() const;
  // An output that agrees only in being NaN throughout, or null.
  const Comparison* only_nans() const;
};

// Runs on `request.samples`, which must hold every input that is not bound. `load_options` go to
// tenon_model_load.
Verification verify_model(const abi::Context& context, const wire::ImportRequest& request,
                          const Tolerance& tolerance, const compiler::CompileOptions& options = {},
                          const std::string& load_options = "{}");

Verification verify_graph(const abi::Context& context, wire::Imported model,
                          const std::map<std::string, Tensor>& inputs, const Tolerance& tolerance,
                          const compiler::CompileOptions& options = {});

}  // namespace tenon::driver
