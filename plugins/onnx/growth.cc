#include "growth.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMostImportSteps = 1 << 18;
constexpr NodeId kMostImportedOperations = 1 << 20;
constexpr int64_t kMostListedTensors = 1 << 25;

}  // namespace

void GrowthLimits::count_step() {
  if (++steps_ > kMostImportSteps || graph_.size() > kMostImportedOperations) {
    fail(
        "with its loops spelled out, the model has over {} nodes or makes over {} operations; cut "
        "it into parts with onnx.utils.extract_model",
        kMostImportSteps, kMostImportedOperations);
  }
}

void GrowthLimits::count_result(const Datum& result) {
  if (const List* list = std::get_if<List>(&result)) {
    listed_tensors_ += std::ssize(*list);
    if (listed_tensors_ > kMostListedTensors) {
      fail("the model's sequences hold over {} tensors in all", kMostListedTensors);
    }
  }
}

}  // namespace tenon::onnx
