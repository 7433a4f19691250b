#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// With fewer channels, the rows of a layer norm fill vectors better.
constexpr int64_t kLeastChannels = 8;

// For each channel of an image, the mean over all pixels of its group of channels.
Value group_means(Value image, const Dim& groups) {
  Ints pixels = identity_permutation(image.rank() - 2);
  for (int64_t& axis : pixels) ++axis;
  if (groups == image.shape().back()) return mean(image, pixels);
  // One division, so that the mean of whole numbers is exact wherever it can be.
  const Value sums = reduce(Op::ReduceSum, image, pixels);
  const Shape grouped{image.shape()[0], groups, floor_div(image.shape().back(), groups)};
  const Dim count = element_count(permute(image.shape(), pixels)) * grouped.back();
  const Value means = reduce(Op::ReduceSum, reshape(sums, grouped), {2}) /
                      cast(dim_value(image.graph(), count), image.dtype());
  return reshape(broadcast(means, grouped), sums.shape());
}

std::optional<Value> match_image_norm(Value norm, const Uses& /*uses*/) {
  if (norm.op() != Op::LayerNorm || norm.rank() != 3) return std::nullopt;
  Value planes = norm.operand(0);
  if (planes.op() == Op::Reshape) planes = planes.operand(0);
  if (planes.op() != Op::Transpose || planes.rank() < 3) return std::nullopt;
  Ints channels_first = identity_permutation(planes.rank());
  std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
  const Dim& channels = planes.shape()[1];
  const Dim& groups = norm.shape()[1];
  if (planes.node().ints("permutation") != channels_first || planes.shape()[0] != norm.shape()[0] ||
      !channels.is_constant() || channels.constant() < kLeastChannels || !groups.is_constant() ||
      groups == 0 || mod(channels, groups) != 0) {
    return std::nullopt;
  }
  const Value image = widen(planes.operand(0));
  const Value centre = group_means(image, groups);
  // Its sign sets it apart from the difference below, so that neither needs storing.
  const Value distance = centre - image;
  const Value variance = group_means(distance * distance, groups);
  const Value deviation = operation(Op::Sqrt, {variance + norm.operand(1)});
  const Value result = cast((image - centre) / deviation, norm.dtype());
  return reshape(transpose(result, channels_first), norm.shape());
}

}  // namespace

Graph spell_out_image_norms(const Graph& graph) { return rewrite_matches(graph, match_image_norm); }

}  // namespace tenon
