// The compile as applications and the command ask for it: the driver's pipeline, with the files
// that go in and come out beside the model and the artifact.
//
// Targets, the host, pins and passes are the context's settings, so a caller's flags go to
// tenon_context_create. Failures are thrown as Error. The artifact is written whole or not at all.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/compile/summary.h"
#include "tenon/compile/tuning_file.h"
#include "tenon/ir/wire.h"
#include "tenon/recipe/recipe.h"
#include "tenon/support/used_files.h"

namespace tenon::compiler {

// As frontend::gradient takes them. Weights among `wrt` become inputs.
struct Differentiation {
  std::string of;
  std::vector<std::string> wrt;
};

// Replaces the model's outputs, but for those that are state.
void differentiate(wire::Imported& model, const Differentiation& wanted);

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
  // If not empty, where to write the page of --report.
  std::string report;
  // If not empty, the file of records that `tenon tune` wrote.
  std::string tuning;
  // Records in the place of a file's.
  std::optional<std::vector<TuningEntry>> records;
  // Inputs, and the outputs that they become in the next run, as frontend::declare_state takes
  // them.
  std::vector<std::pair<std::string, std::string>> state;
  // If given, the artifact computes a gradient.
  std::optional<Differentiation> gradient;
  // If not empty, the format of the weights of every layer that no recipe lists.
  std::string weights;
  // If not empty, the file of a recipe.
  std::string recipe;
  // A recipe in the place of a file's.
  std::optional<recipe::Recipe> choices;
  // If not null, it can end the compile with TENON_CANCELLED.
  const TenonCancellation* cancellation = nullptr;
};

// The JSON object of ImportRequest::describe.
std::string describe_model(const abi::Context& context, const std::string& path);

// The path's extension picks the format.
wire::Imported import_model(const abi::Context& context, const wire::ImportRequest& request);

// Fails if the settings or the targets' plugins would fail every compile.
void check_targets(const abi::Context& context, const CompileOptions& options);

// Checks those first, then imports and compiles.
Summary compile_model(const abi::Context& context, const wire::ImportRequest& request,
                      const std::string& artifact, const CompileOptions& options = {});

Summary compile_graph(const abi::Context& context, wire::Imported model,
                      const std::string& artifact, const CompileOptions& options = {});

}  // namespace tenon::compiler
