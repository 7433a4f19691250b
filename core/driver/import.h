// Finds the plugin that reads a model.
#pragma once

#include "tenon/driver/environment.h"

namespace tenon::driver {

// The answer of the import hook for the path's extension, in any case. A file without a known one
// goes to the first importer that can describe it.
abi::Value call_importer(const Environment& environment, const wire::ImportRequest& request);

}  // namespace tenon::driver
