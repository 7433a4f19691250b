// Takes from a config file that is not trusted all that could choose code, or where files go.
#pragma once

#include <vector>

#include "tenon/runtime/document.h"

namespace tenon::runtime {

class Registry;

// Those of `layer` that need no manifest to judge. `earlier` are the settings beneath it.
std::vector<Pointer> settings_needing_trust(const Document& layer, const Document& earlier);

// Those in the [target.NAME] tables of `layer`. `merged` gives the tables' kinds. The compiler
// judges the attributes inside `targets` and `variants`, since it alone can parse them.
std::vector<Pointer> attributes_needing_trust(const Document& layer, const Document& merged,
                                              const Registry& registry);

}  // namespace tenon::runtime
