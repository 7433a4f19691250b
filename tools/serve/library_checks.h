// The conformance kit's checks of a library's symbols. Each throws what is wrong.
#pragma once

#include <string>

namespace tenon::serve {

// `plugin` is the JSON of an item of tenon_context_plugins.

// The library loads, and has the symbol of each of its hooks.
void check_symbols(const std::string& plugin, const std::string& role);

// It exports nothing else, which could clash with a symbol of the program or of another plugin.
void check_exports(const std::string& plugin, const std::string& role);

}  // namespace tenon::serve
