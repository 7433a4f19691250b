// Each command prints its results, and throws tenon::Error if it fails.
#pragma once

#include "options.h"

namespace tenon::cli {

// These need only the runtime, and reach the compiler through compiler.h when given a model.
void run_command(const Options& options);
void bench_command(const Options& options);
void serve_command(const Options& options);
void inspect_command(const Options& options);
void targets_command(const Options& options);
void config_command(const Options& options);
void plugins_list_command(const Options& options);

// These need the driver.
void compile_command(const Options& options);
void quantize_command(const Options& options);
void verify_command(const Options& options);
void tune_command(const Options& options);
void plugins_check_command(const Options& options);
void plugins_new_command(const Options& options);

}  // namespace tenon::cli
