#include "growth.h"

#include <algorithm>

#include "tenon/ir/type_rules.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMostImportSteps = 1 << 18;
constexpr NodeId kMostImportedOperations = 1 << 20;
constexpr int64_t kMostListedTensors = 1 << 25;
constexpr int64_t kMostFactorsOfASize = 1 << 12;

// An empty tensor takes no bytes, but its strides are computed all the same.
void check_empty_shape(const Shape& shape) {
  if (std::ranges::count(shape, Dim(0)) == 0) return;
  int64_t room = kMaxTensorBytes;
  for (const Dim& size : shape) room /= std::max<int64_t>(size.bounds().max, 1);
  if (room == 0) {
    fail("the sizes of the empty shape {} can exceed the limit of {} elements", to_string(shape),
         kMaxTensorBytes);
  }
}

}  // namespace

void GrowthLimits::count_step() {
  if (++steps_ > kMostImportSteps || graph_.size() > kMostImportedOperations) {
    fail(
        "with its loops spelled out, the model has over {} nodes or makes over {} operations; cut "
        "it into parts with onnx.utils.extract_model",
        kMostImportSteps, kMostImportedOperations);
  }
}

void GrowthLimits::check_result(const Datum& result) {
  if (const List* list = std::get_if<List>(&result)) {
    listed_tensors_ += std::ssize(*list);
    if (listed_tensors_ > kMostListedTensors) {
      fail("the model's sequences hold over {} tensors in all", kMostListedTensors);
    }
  }
}

void GrowthLimits::check_new_nodes() {
  while (checked_ < graph_.size()) {
    const Shape& shape = graph_[checked_++].type.shape;
    check_empty_shape(shape);
    for (const Dim& size : shape) {
      if (count_factors(size) <= kMostFactorsOfASize) continue;
      fail(
          "a size depends on the dim '{}' by a formula of over {} parts; narrow its range with "
          "--dim",
          size.symbols()[0].name, kMostFactorsOfASize);
    }
  }
}

}  // namespace tenon::onnx
