#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Spells out the instance and group norms of channels-last images as sums over their pixels. As
// layer norms, they would need the image transposed there and back.
Graph spell_out_image_norms(const Graph& graph);

}  // namespace tenon
