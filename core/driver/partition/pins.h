// Applies the settings' pins to a graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/driver/partition.h"
#include "tenon/driver/target.h"

namespace tenon::driver {

// A pin selects the nodes whose origin matches its glob, and whose operator is among its `ops`, by
// the model's name for it or the IR's. The first pin that selects a node decides.
class PinMatcher {
 public:
  // Pins to other targets than `targets` are left out. `operators` is that of wire::Imported. All
  // three must outlive this.
  PinMatcher(const std::vector<Pin>& pins, const std::vector<Target>& targets,
             const std::map<std::string, std::string>& operators);

  Pinned apply(const Graph& graph) const;

  // Whether a softmax and a matmul of its result are pinned differently, so that making one
  // attention node of them would override a pin.
  bool divides_attention(const Graph& graph) const;

  // A warning for each pin that selects no node.
  std::vector<std::string> warnings(const Graph& graph) const;

 private:
  bool selects(const Pin& pin, const Node& node) const;

  std::vector<std::pair<const Pin*, size_t>> pins_;  // With their targets.
  const std::map<std::string, std::string>& operators_;
};

// Each pin's target must be listed in at least one variant.
void check_pins(const std::vector<Pin>& pins, const std::vector<std::vector<Target>>& variants);

}  // namespace tenon::driver
