// The arrays that a model runs on.
#pragma once

#include "array.h"
#include "options.h"
#include "ports.h"

namespace tenon::cli {

// A port that gets no array, two arrays or one of the wrong type is an error. Shapes are left to
// the importer and the runtime, which know the bounds. An archive's other keys are passed over.
NamedArrays load_inputs(const std::vector<InputFile>& files, const std::vector<Port>& ports);

// The same values for the same seed: floats in (0, 1], else zeros and ones, which are valid as
// masks and as indices.
Array make_up_input(DType dtype, std::vector<int64_t> shape, size_t seed);

}  // namespace tenon::cli
