// `tenon serve`: runs models for a client at the other end of its standard input and output.
#pragma once

#include <functional>
#include <optional>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/channel.h"

namespace tenon::serve {

// Gives the context, with what the client asks of it.
using OpenContext = std::function<abi::Context(std::optional<int> threads, bool uses_caches)>;

// Returns when the client is gone. Plugins run only in a worker, so this outlives their crashes.
void serve(const Channel& client, const OpenContext& open_context);

// What anything else then prints goes to standard error.
void serve_standard_streams(const OpenContext& open_context);

}  // namespace tenon::serve
