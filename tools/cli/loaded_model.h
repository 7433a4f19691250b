// The command line's artifact or model, loaded.
#pragma once

#include <optional>

#include "array.h"
#include "options.h"
#include "tenon/serve/model.h"

namespace tenon::cli {

// What to do where no -i is given.
enum class AbsentInputs : uint8_t { Refuse, MakeUp };

struct LoadedModel {
  LoadedModel(const Options& options, AbsentInputs absent);

  // The inputs, which they share.
  serve::Buffers make_buffers(serve::Session& session) const;

  abi::Context context;
  std::optional<serve::Model> model;
  // The JSON of tenon_model_describe.
  std::string description;
  // What the compiler has for --report; empty for an artifact.
  std::string explanation;
  NamedArrays inputs;
};

}  // namespace tenon::cli
