// Questions about the files on the command line.
#pragma once

#include <string>
#include <vector>

#include "options.h"

namespace tenon::cli {

// By its contents or, since those may be damaged, its extension. An unreadable file is an error.
bool is_artifact(const std::string& path);

// An error if `path` is an artifact.
void require_model(const std::string& path);

// Those that the command line gives to be read.
std::vector<std::string> named_sources(const Options& options);

// Fails, before any long work, if `output` lies in no folder or would replace one of the `sources`.
void check_output(const std::string& output, const std::vector<std::string>& sources);

}  // namespace tenon::cli
