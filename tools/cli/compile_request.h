// Between the command line and the driver, for every command that compiles.
#pragma once

#include "array.h"
#include "options.h"
#include "tenon/compile/compile.h"

namespace tenon::cli {

Tensor to_tensor(const Array& array);

// Reads the files of --bind.
wire::ImportRequest import_request(const Options& options, const NamedArrays& samples = {});

// With the arrays of -i as its samples, or else made-up ones.
wire::ImportRequest request_with_inputs(const abi::Context& context, const Options& options);

compiler::CompileOptions compile_options(const Options& options, const UsedFiles& used);

// All of `tenon compile`. `edit` is called once the outputs' paths are checked.
using OptionsEdit = std::function<void(const abi::Context&, compiler::CompileOptions&)>;
void compile_artifact(const Options& options, const OptionsEdit& edit);

// Ends the progress line, and shows the warnings and the times of --time-passes.
void print_diagnostics(const compiler::Summary& summary, const Options& options);

}  // namespace tenon::cli
