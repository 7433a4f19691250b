#include "contents.h"

#include <algorithm>
#include <array>

namespace tenon::onnx {

void pass_on_contents(const NodeDef& node, Call& call) {
  constexpr auto kMoveElements =
      std::to_array<std::string_view>({"CenterCropPad", "Compress",
                                       "Concat",        "DepthToSpace",
                                       "Expand",        "Flatten",
                                       "Gather",        "GatherElements",
                                       "GatherND",      "Pad",
                                       "Reshape",       "ReverseSequence",
                                       "Slice",         "SpaceToDepth",
                                       "Split",         "Squeeze",
                                       "Tile",          "Transpose",
                                       "Trilu",         "Unsqueeze",
                                       "Where",         "ai.onnx.ml.ArrayFeatureExtractor"});
  constexpr auto kIgnoreMeaning = std::to_array<std::string_view>({"Equal", "Shape", "Size"});
  if (node.type == "Identity") return call.set_output_contents(0, call.contents(0));
  const bool moves = std::ranges::count(kMoveElements, node.type) != 0;
  if (!moves && std::ranges::count(kIgnoreMeaning, node.type) == 0) return;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const Contents contents = call.contents(input);
    if (!contents.key_dtype.empty()) fail("'{}' holds maps, and not a tensor", node.inputs[input]);
    if (!moves || contents.dtype.empty()) continue;
    for (size_t output = 0; output < node.outputs.size(); ++output)
      call.set_output_contents(output, contents);
  }
}

}  // namespace tenon::onnx
