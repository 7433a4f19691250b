// The small syntaxes inside options' values. A malformed value throws UsageError.
#pragma once

#include <string_view>

#include "options.h"

namespace tenon::cli {

// NAME=1x3x224x224.
void add_shape(std::string_view text, CompileFlags& flags);
// NAME=128 or NAME=1..512.
void add_dim(std::string_view text, CompileFlags& flags);
// NAME=FILE.
void add_binding(std::string_view text, CompileFlags& flags);
// INPUT=OUTPUT.
void add_state(std::string_view text, CompileFlags& flags);
// FILE or NAME=FILE.
void add_input(std::string_view text, RunFlags& flags);
// TARGET=DEVICE.
void add_device(std::string_view text, RunFlags& flags);
// 90, 90s, 1.5m, 2h or 1m30s, in seconds.
double parse_duration(std::string_view option, std::string_view text);

// Expands `~` in every path, which a shell does not do after an `=`.
void expand_paths(Options& options);

}  // namespace tenon::cli
