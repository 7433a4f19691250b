// The most that a program's devices can do, as their plugins measure it.
#pragma once

#include "json.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::cli {

// Takes the JSON of tenon_model_describe, and a fraction of a second. The result is
//   {target: {"gflop_per_s": float32 arithmetic, "gb_per_s": reading main memory}}
// for the program's number of threads. It lacks a target whose device no plugin can measure.
Json measure_peaks(const abi::Context& context, const Json& program);

}  // namespace tenon::cli
