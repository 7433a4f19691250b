#include "runtime/step.h"

#include <cstring>

#include "tenon/sdk/library/non_finite.h"

namespace tenon::compute_library {
namespace {

// A reshaped tensor has the same bytes.
void copy_operand(const TenonLaunch& launch) {
  std::memcpy(sdk::address_of(launch, 1), sdk::address_of(launch, 0), launch.buffers[1].bytes);
}

// Redoes the columns that the library computes without vectors.
void redo_maximum_tails(const sdk::LibraryCall& call, const TenonLaunch& launch) {
  const auto element = [&](size_t operand, int64_t row, int64_t column) -> float& {
    const std::vector<int64_t>& shape = call.operands[operand].shape;
    return sdk::address_of<float>(launch,
                                  operand)[(row % shape[0] * shape[1]) + (column % shape[1])];
  };
  const std::vector<int64_t>& shape = call.operand("result").shape;
  for (int64_t column = shape[1] / kFloatLanes * kFloatLanes; column < shape[1]; ++column) {
    for (int64_t row = 0; row < shape[0]; ++row) {
      element(2, row, column) = sdk::exact_max(element(0, row, column), element(1, row, column));
    }
  }
}

template <typename Element>
void clamp_result(const sdk::LibraryCall& call, const TenonLaunch& launch) {
  auto* result = sdk::address_of<Element>(launch, call.position("result"));
  std::transform(result, result + call.operand("result").size(), result, sdk::Clamp(call));
}

}  // namespace

Step::Step(const sdk::LibraryCall& call, const Workspace& workspace) : call_(call) {
  if (call.function == "reshape") return;
  for (const sdk::LibraryCall::Operand& operand : call.operands)
    buffers_.emplace_back(call, operand);
  function_ = configure_function(call, buffers_, workspace);
  if (is_winograd(*function_)) guard_.emplace(call);
}

void Step::run(const TenonLaunch& launch) {
  if (call_.function == "reshape") return copy_operand(launch);
  if (call_.function == "max_pool") {
    const auto* x = sdk::address_of<float>(launch, 0);
    if (!sdk::has_no_nan_or_negative_infinity(x, call_.operand("x").size())) {
      return sdk::exact_max_pool(call_, call_.operand("x").shape.back(), x,
                                 sdk::address_of<float>(launch, 1));
    }
  }

  for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i].attach(sdk::address_of(launch, i));
  for (size_t i = 0; i + 1 < buffers_.size(); ++i) buffers_[i].copy_in();
  function_->run();
  buffers_.back().copy_out();

  if (guard_) guard_->redo_spoiled_tiles(launch);
  if (call_.function == "maximum") redo_maximum_tails(call_, launch);
  if (sdk::Clamp(call_).does_nothing() || (fuses_clamp(call_) && !guard_)) return;
  switch (call_.operand("result").dtype) {
    case DType::U8: return clamp_result<uint8_t>(call_, launch);
    case DType::I8: return clamp_result<int8_t>(call_, launch);
    default: return clamp_result<float>(call_, launch);
  }
}

}  // namespace tenon::compute_library
