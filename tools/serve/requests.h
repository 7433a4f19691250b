// All that the tools ask of the machine on which models run. It answers in its own process, or in a
// worker of `tenon serve`; model.h is the asking side.
#pragma once

#include <string_view>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {

// A request is a message, and requests.cc lists them. An answer that is a pointer owns a model, a
// session or buffers, and later requests take it. They take no other pointer.
Value execute(const abi::Context& context, const Value& request, const Announce& announce);

// Such as "running".
std::string_view activity_of(const Value& request);

}  // namespace tenon::serve
