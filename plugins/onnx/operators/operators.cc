#include "operators/operators.h"

#include <algorithm>

namespace tenon::onnx {

ImportFunction find_operator(std::string_view type) {
  for (const std::span<const Operator> family : {activation_operators(),
                                                 attention_operators(),
                                                 convolution_operators(),

                                                 elementwise_operators(),
                                                 indexing_operators(),
                                                 loss_operators(),
                                                 matrix_operators(),
                                                 movement_operators(),
                                                 n_gram_operators(),
                                                 normalization_operators(),
                                                 pool_operators(),
                                                 recurrent_operators(),
                                                 reduction_operators(),
                                                 region_of_interest_operators(),
                                                 resampling_operators(),
                                                 sampling_operators(),
                                                 selection_operators(),
                                                 signal_operators(),
                                                 source_operators(),
                                                 quantization_operators(),
                                                 microsoft_operators(),
                                                 cast_operators(),
                                                 fused_attention_operators(),
                                                 fused_layer_operators(),
                                                 linear_recurrence_operators(),
                                                 ml_feature_operators(),
                                                 ml_linear_operators(),
                                                 ml_tree_operators(),
                                                 packing_operators(),
                                                 random_operators(),
                                                 range_operators(),
                                                 withdrawn_operators()}) {
    const auto found = std::ranges::find(family, type, &Operator::type);
    if (found != family.end()) return found->import;
  }
  return nullptr;
}

Value import_as(std::string_view type, Call& call, size_t most,
                std::vector<std::optional<Value>> inputs) {
  if (call.given_inputs().size() > most) fail("it takes at most {} inputs", most);
  call.replace_inputs(std::move(inputs));
  return find_operator(type)(call).values[0];
}

}  // namespace tenon::onnx
