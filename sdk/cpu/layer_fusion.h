// Layers that share a kernel, so that a large image passes between them in the cache.
#pragma once

#include <optional>

#include "tenon/sdk/cpu/templates.h"

namespace tenon::cpu {

// A sliding window, with the product that it alone reads, or the one that alone reads it, or both.
struct LayerChain {
  std::optional<Job> before;
  Job window;
  std::optional<Job> after;
  // Of the window's result, in a task.
  int64_t lines = 1;
};

// `before` and `after` are the neighbours that write_product would get. This leaves out those that
// do not fit or do not pay, and gives nothing if neither is left.
std::optional<LayerChain> plan_chain(LayerChain offered);

void write_chain(const LayerChain& chain);

}  // namespace tenon::cpu
