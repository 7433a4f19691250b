// Which of a problem's candidates to try next.
#pragma once

#include <vector>

#include "tenon/ir/shape.h"

namespace tenon::tuning {

// Up to `count` that are not settled. It takes by turns the one that is nearest to the best so far,
// which climbs a slope, and the one that the target thinks likeliest, which finds other slopes.
std::vector<size_t> next_candidates(const std::vector<Ints>& candidates, size_t best,
                                    std::vector<bool> settled, size_t count);

}  // namespace tenon::tuning
