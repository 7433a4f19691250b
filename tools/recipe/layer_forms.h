// The nodes that a layer becomes under a choice.
#pragma once

#include "tenon/recipe/rounding.h"

namespace tenon::recipe {

// A layer's input as U8s. Less `zero` and times `scale`, they are the centred and smoothed input.
struct RoundedInput {
  Value codes;
  Value scale;
  Value zero;
};
RoundedInput round_input(Value x, const Layer& layer, const Choice& choice);
// The input again, as floats of its own type.
Value restore_input(const RoundedInput& rounded, const Layer& layer, const Choice& choice,
                    DType dtype);

class LayerForms {
 public:
  LayerForms(const Graph& prepared, const driver::Environment& environment)
      : prepared_(prepared), environment_(environment) {}

  // `copy` is the layer's node in a graph that is being rewritten. The results are F32.
  Value on_integers(Value copy, const RoundedInput& input, const Layer& layer,
                    const Choice& choice) const;
  Value on_floats(Value copy, const Layer& layer, const Choice& choice);

 private:
  Value from_blocks(Value copy, const Layer& layer, const Choice& choice, int64_t bits);

  const Graph& prepared_;
  const driver::Environment& environment_;
  // By their Constant, its orientation, the columns and the bits, so that a tied embedding is
  // stored once.
  std::map<std::tuple<NodeId, bool, int64_t, int64_t>, frontend::PackedWeights> packed_;
};

}  // namespace tenon::recipe
