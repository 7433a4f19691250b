// Operators on float16 and bfloat16.
#pragma once

#include "operators/operators.h"

namespace tenon::onnx {

// Calls `import` for an operator of `type`. One that takes several steps of arithmetic gets its
// 16-bit floats as float32, so that only its results are rounded. If formulas are spelled out with
// it, those casts join the `seams` (short_float_formulas.h).
Results import_rounding_once(std::string_view type, ImportFunction import, Call& call,
                             std::set<NodeId>& seams);

}  // namespace tenon::onnx
