// A whole model as one top function, with its test bench, sample data and build scripts.
#pragma once

#include <map>

#include "tenon/sdk/printer/c_kernels.h"

namespace tenon::hls {

// The same static functions, with what they need, in each language.
struct Sources {
  std::string vitis;
  std::string opencl;
};

// Gives the files' contents by their names.
std::map<std::string, std::string> write_design(const wire::Target& target, const Graph& graph,
                                                const sdk::c::Kernels& kernels,
                                                const Sources& sources);

}  // namespace tenon::hls
