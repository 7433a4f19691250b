// Questions about the files on the command line.
#pragma once

#include <string>

#include "options.h"
#include "tenon/abi/runtime_api.h"
#include "tenon/support/used_files.h"

namespace tenon::cli {

// By its contents or, since those may be damaged, its extension. An unreadable file is an error.
bool is_artifact(const std::string& path);

// An error if `path` is an artifact.
void require_model(const std::string& path);

// The inputs that the command line and the context name, and the page of --report. The compiler
// adds those that only it knows, such as a model's weights and the tuning file.
UsedFiles used_files(const Options& options, const abi::Context& context);

// Also fails, before any long work, if `path` lies in no folder. An empty one is no output.
void add_output(UsedFiles& used, const std::string& path, const std::string& role);

}  // namespace tenon::cli
