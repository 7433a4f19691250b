// The command line's artifact or model, loaded.
#pragma once

#include <optional>

#include "array.h"
#include "options.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::cli {

// What to do where no -i is given.
enum class AbsentInputs : uint8_t { Refuse, MakeUp };

struct LoadedModel {
  LoadedModel(const Options& options, AbsentInputs absent);

  abi::Context context;
  std::optional<abi::Model> model;
  // The JSON of tenon_model_describe.
  std::string description;
  // What the compiler has for --report; empty for an artifact.
  std::string explanation;
  NamedArrays inputs;
};

}  // namespace tenon::cli
