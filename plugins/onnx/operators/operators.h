// The ONNX operators, each a composition of the IR's operations.
#pragma once

#include "call.h"
#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"

namespace tenon::onnx {

// An operator's outputs. A node that names more is refused.
struct Results {
  Results(Value value) : values{value} {}
  Results(std::vector<Value> values) : values(std::move(values)) {}

  std::vector<Value> values;
};

using ImportFunction = Results (*)(Call&);

struct Operator {
  std::string_view type;
  ImportFunction import;
};

// Null for an operator that is not supported.
ImportFunction find_operator(std::string_view type);

// Imports the node as the operator `type`, with `inputs` for its own, of which it may have `most`.
Value import_as(std::string_view type, Call& call, size_t most,
                std::vector<std::optional<Value>> inputs);

// One family a file.
std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> cast_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> fused_layer_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> linear_recurrence_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> matrix_operators();
std::span<const Operator> microsoft_operators();
std::span<const Operator> ml_feature_operators();
std::span<const Operator> ml_linear_operators();
std::span<const Operator> ml_tree_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> n_gram_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> packing_operators();
std::span<const Operator> pool_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> range_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> region_of_interest_operators();
std::span<const Operator> resampling_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> source_operators();
std::span<const Operator> withdrawn_operators();

}  // namespace tenon::onnx
