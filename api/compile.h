// Compiles from C++. Link Tenon::compiler, a static library.
//
// The functions of ir/ops.h build a graph, and throw tenon::Error at operands that do not fit.
// Those here return their failures. The context's configuration gives all that the options leave
// out.
#pragma once

#include <string>
#include <vector>

#include "tenon/api/runtime.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/wire.h"

namespace tenon {

struct CompileOptions {
  // Targets in order of preference, as --target takes them.
  std::string target;
  // Where to write the page of --report.
  std::string report;
  // A file of records that `tenon tune` wrote.
  std::string tuning;
  // If not null, it can end the compile with TENON_CANCELLED.
  const Cancellation* cancellation = nullptr;
  // Inputs that the session keeps, each with the output that it becomes, as in --state.
  std::vector<std::pair<std::string, std::string>> state;
  // As --gradient and --wrt: an output, and the inputs and weights to differentiate it by.
  std::string gradient;
  std::vector<std::string> wrt;
};

struct CompileSummary {
  // Lines for a person: what each target took, why preferred targets left nodes, and how many
  // tuning records were used.
  std::string placement;
  std::vector<std::string> warnings;
};

// Both write the file `artifact`, whole or not at all.
Result<CompileSummary> compile_graph(const Context& context, Graph graph,
                                     const std::string& artifact,
                                     const CompileOptions& options = {});
Result<CompileSummary> compile_model(const Context& context, const wire::ImportRequest& model,
                                     const std::string& artifact,
                                     const CompileOptions& options = {});

// Leaves no file behind.
Result<Model> compile_and_load(const Context& context, Graph graph,
                               const CompileOptions& options = {});

}  // namespace tenon
