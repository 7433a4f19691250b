// A whole model as files that are built and run without Tenon.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/compile/summary.h"

namespace tenon::compiler {

// Contents, by the file's name.
using ExportedFiles = std::map<std::string, std::string>;

// One target's source for the whole model, or the artifact and the scripts of web_export.h.
enum class ExportKind : uint8_t { None, Source, Web };

// Fails if the targets allow neither.
ExportKind choose_export(const Environment& environment,
                         const std::vector<std::vector<Target>>& variants);

// A hook's list of [name, contents].
ExportedFiles files_of(const Target& target, const abi::Value& list);

// The target must have claimed all of `graph`. One with control flow is refused.
ExportedFiles export_sources(const Environment& environment, const Target& target,
                             const Graph& graph);

// Makes the folder if need be. Returns the paths.
std::vector<std::string> write_exported(const ExportedFiles& files, const std::string& folder);

}  // namespace tenon::compiler
