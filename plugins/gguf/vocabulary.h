// What a program needs to turn text into a model's tokens and back.
#pragma once

#include "model.h"

namespace tenon::gguf {

// The JSON of the attachment "language", less the context.
std::string describe_language(const Model& model);

}  // namespace tenon::gguf
