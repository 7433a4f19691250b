// Relations among the inputs' dims that a model needs and does not declare, such as a mask's length
// being that of the cached tokens and the new ones.
#pragma once

#include "tenon/ir/size_conflict.h"
#include "tenon/sdk/frontend/inputs.h"

namespace tenon::frontend {

// Restates the inputs' shapes so that the conflicting sizes are the same, and says if that could be
// done: by defining one dim by others, or by keeping dims to the multiples of a number. A run
// checks the relation, since it checks every input's shape.
bool relate_inputs(std::vector<Input>& inputs, const SizeConflict& conflict);

}  // namespace tenon::frontend
