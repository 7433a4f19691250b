// What other parts of the module need of a Runner.
#pragma once

#include "bindings.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::python {

abi::Model model_of(nb::handle runner);
bool uses_device(nb::handle runner);

}  // namespace tenon::python
