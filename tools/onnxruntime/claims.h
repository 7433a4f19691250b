// Finds the parts of ONNX Runtime's graph that Tenon takes.
#pragma once

#include <functional>

#include "programs.h"

namespace tenon::provider {

struct Claim {
  Nodes nodes;
  abi::Model model;
};

using Log = std::function<void(OrtLoggingLevel, const std::string&)>;

// A part is claimed only once it has compiled and loaded, since ONNX Runtime cannot take one back.
// No path between two of its nodes leaves it.
std::vector<Claim> find_claims(const OrtGraph* graph, const Programs& programs, const Log& log);

}  // namespace tenon::provider
