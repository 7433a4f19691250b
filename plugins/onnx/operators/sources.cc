// Operators that make a tensor from attributes or from shapes.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Tensor constant_of(Call& call) {
  if (call.has("value_string") || call.has("value_strings")) {
    call.set_output_contents(0, {std::string(kString)});
    return call.has("value_string") ? Tensor::scalar(DType::I64, call.text_position("value_string"))
                                    : vector_of(DType::I64, call.text_positions("value_strings"));
  }
  if (call.has("sparse_value")) return call.tensor("sparse_value");
  if (call.has("value_int")) return Tensor::scalar(DType::I64, call.integer("value_int"));
  if (call.has("value_float")) return Tensor::scalar(DType::F32, call.real("value_float"));
  if (call.has("value_ints")) return vector_of(DType::I64, call.ints("value_ints"));
  if (call.has("value_floats")) return vector_of(DType::F32, call.reals("value_floats"));
  fail("it has no value");
}

Value value_attribute(Call& call) {
  const LazyTensor& stored = call.stored("value");
  call.set_output_contents(0, stored.contents);
  return add_stored(call.graph(), stored, call.tensor("value"));
}

Results import_constant(Call& call) {
  return call.has("value") ? value_attribute(call) : call.graph().add_constant(constant_of(call));
}

Results import_constant_of_shape(Call& call) {
  const Value fill = call.has("value") ? value_attribute(call)
                                       : call.graph().add_constant(Tensor::scalar(DType::F32, 0.0));
  return broadcast(reshape(fill, {}), call.input_dims(0));
}

Results import_shape(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const Shape dims =
      dims_between(x, bound(call.integer("start", 0)), bound(call.integer("end", x.rank())));
  return materialize(call.graph(), {DType::I64, {std::ssize(dims)}}, dims);
}

Results import_size(Call& call) {
  return dim_value(call.graph(), element_count(call.input(0).shape()));
}

Results import_eye_like(Call& call) {
  const Value x = call.input(0);
  require_count("the input's shape", x.rank(), 2);
  const DType dtype = call.has("dtype") ? dtype_from_code(call.integer("dtype")) : x.dtype();
  const Value diagonal = diagonal_offsets(call.graph(), x.shape());
  return cast(equal(diagonal, dim_like(diagonal, call.integer("k", 0))), dtype);
}

constexpr Operator kSourceOperators[] = {
    {"Constant", import_constant}, {"ConstantOfShape", import_constant_of_shape},
    {"EyeLike", import_eye_like},  {"Shape", import_shape},
    {"Size", import_size},
};

}  // namespace

std::span<const Operator> source_operators() { return kSourceOperators; }

}  // namespace tenon::onnx
