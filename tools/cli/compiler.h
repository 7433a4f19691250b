// All that the runtime's commands ask of the compiler. A build with no compiler has
// without_compiler.cc in the place of compiler.cc.
#pragma once

#include "array.h"
#include "json.h"
#include "options.h"
#include "tenon/serve/model.h"
#include "tenon/support/used_files.h"

namespace tenon::cli {

// What `tenon targets --json` prints.
Json describe_targets(const abi::Context& context);

// JSON with the model's `inputs`, `outputs` and `operators`.
std::string describe_model(const abi::Context& context, const std::string& path);

// The arrays of -i, checked against those of the model's inputs that --bind leaves.
NamedArrays load_model_inputs(const abi::Context& context, const Options& options);

// The samples fix the dims that the flags leave open. No artifact is left behind. With --report,
// `explanation` becomes the page's report::Page::compilation.
serve::Model compile_and_load(const abi::Context& context, const Options& options,
                              const UsedFiles& used, const NamedArrays& samples,
                              std::string& explanation);

}  // namespace tenon::cli
