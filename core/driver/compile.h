// The compiler: from a model to an artifact.
//
// Targets, the host, pins and passes are the context's settings, so a caller's flags go to
// tenon_context_create. Failures are thrown as Error. The artifact is written whole or not at all.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/driver/report.h"
#include "tenon/ir/wire.h"
#include "tenon/support/atomic_file.h"
#include "tenon/support/used_files.h"

namespace tenon::driver {

// The page of --report. The driver gives its data, and a tool lays it out.
struct ReportPage {
  // Empty for no page.
  std::string path;
  // Takes the model's path, and the JSON of the artifact and of the compile. It commits the file.
  void (*write)(const std::string& model, const std::string& artifact,
                const std::string& compilation, AtomicFile& file) = nullptr;
};

struct CompileOptions {
  // Folders for the IR after each stage, and for the targets' code. Empty for no dump.
  std::string dump_ir;
  std::string dump_code;
  // Called as each stage starts, with a few words such as "building for llvm".
  std::function<void(std::string_view)> progress;
  // If not empty, the one target also writes the whole model there, as source.
  std::string export_folder;
  // If not empty, a list of targets that replaces those of the settings.
  std::string target;
  // What else the caller reads and writes. A compile that would clash with it is refused.
  UsedFiles used_files;
  ReportPage report;
  // If not empty, the file of records that `tenon tune` wrote.
  std::string tuning;
  // If not null, it can end the compile with TENON_CANCELLED.
  const TenonCancellation* cancellation = nullptr;
};

// The JSON object of ImportRequest::describe.
std::string describe_model(const abi::Context& context, const std::string& path);

// The path's extension picks the format.
wire::Imported import_model(const abi::Context& context, const wire::ImportRequest& request);

// Checks the settings and the targets' plugins first, then imports and compiles.
Report compile_model(const abi::Context& context, const wire::ImportRequest& request,
                     const std::string& artifact, const CompileOptions& options = {});

Report compile_graph(const abi::Context& context, wire::Imported model, const std::string& artifact,
                     const CompileOptions& options = {});

// A part of a model, and the one target that must run it.
struct TargetModule {
  std::string target;
  Graph graph;
};

// Compiles a model that the caller has split, in place of the settings' targets and pins. An input
// reads the earlier module's output of its name, if there is one; all other inputs are the
// artifact's. The artifact's outputs are those that no module reads.
Report compile_modules(const abi::Context& context, std::vector<TargetModule> modules,
                       const std::string& artifact, const CompileOptions& options = {});

}  // namespace tenon::driver
