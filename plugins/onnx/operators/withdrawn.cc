// Experimental operators that ONNX withdrew in opset 10, and that older models still have.
#include "operators/named_activations.h"
#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Value with_alpha_and_beta(const std::string& name, Call& call, double beta) {
  ActivationReader reader({call.real("alpha", 1)}, {call.real("beta", beta)});
  return reader.read(name)(call.float_input(0));
}

Results import_affine(Call& call) { return with_alpha_and_beta("Affine", call, 0); }
Results import_scaled_tanh(Call& call) { return with_alpha_and_beta("ScaledTanh", call, 1); }
Results import_scale(Call& call) { return call.float_input(0) * call.real("scale", 1); }

Results import_parametric_softplus(Call& call) {
  return with_alpha_and_beta("ParametricSoftplus", call, 1);
}

Results import_image_scaler(Call& call) {
  const Value scaled = import_scale(call).values[0];
  if (!call.has("bias")) return scaled;
  const Value bias = call.graph().add_constant(vector_of(scaled.dtype(), call.reals("bias")));
  return scaled + align_to_axis(bias, 1, scaled.rank());
}

// The border is left, top, right and bottom. A `scale` is a height and a width in place of the last
// two.
Results import_crop(Call& call) {
  const Value x = call.input(0);
  const Ints border = call.ints("border");
  require_count("the input's shape", x.rank(), 4);
  require_count("'border'", border.size(), 4);
  Shape size{x.shape()[2] - border[1] - border[3], x.shape()[3] - border[0] - border[2]};
  if (call.has("scale")) size = to_dims(call.ints("scale"));
  require_count("'scale'", size.size(), 2);
  call.sizes().require(
      min(x.shape()[2] - border[1] - size[0], x.shape()[3] - border[0] - size[1]) + 1,
      "the crop does not fit the image");
  return slice(x, {0, 0, border[1], border[0]}, dims_between(x, 0, 2) + size, Ints(4, 1));
}

Results import_constant_fill(Call& call) {
  Shape shape = to_dims(call.ints("shape", Ints()));
  const bool is_shape = call.flag("input_as_shape");
  if (call.has_input(0)) shape = is_shape ? call.input_dims(0) : call.input(0).shape();
  const Tensor fill =
      Tensor::scalar(dtype_from_code(call.integer("dtype", 1)), call.real("value", 0));
  return broadcast(call.graph().add_constant(fill),
                   shape + to_dims(call.ints("extra_shape", Ints())));
}

constexpr Operator kWithdrawnOperators[] = {
    {"Affine", import_affine},
    {"ConstantFill", import_constant_fill},
    {"Crop", import_crop},
    {"ImageScaler", import_image_scaler},
    {"ParametricSoftplus", import_parametric_softplus},
    {"Scale", import_scale},
    {"ScaledTanh", import_scaled_tanh},
};

}  // namespace

std::span<const Operator> withdrawn_operators() { return kWithdrawnOperators; }

}  // namespace tenon::onnx
