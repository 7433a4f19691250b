// Operators that draw random numbers.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

DType drawn_dtype(Call& call, DType otherwise) {
  return call.has("dtype") ? dtype_from_code(call.integer("dtype")) : otherwise;
}

TensorType declared_type(Call& call) {
  return {drawn_dtype(call, DType::F32), to_dims(call.ints("shape"))};
}

TensorType type_of_input(Call& call) {
  return {drawn_dtype(call, call.input(0).dtype()), call.input(0).shape()};
}

template <TensorType (*kType)(Call&)>
Results draw_normal(Call& call) {
  const TensorType type = kType(call);
  const Value unit = random_normal(call.graph(), call.random_stream(), type);
  return cast(unit * call.real("scale", 1) + call.real("mean", 0), type.dtype);
}

template <TensorType (*kType)(Call&)>
Results draw_uniform(Call& call) {
  const TensorType type = kType(call);
  const Value unit = random_uniform(call.graph(), call.random_stream(), type);
  const double low = call.real("low", 0);
  return cast(unit * (call.real("high", 1) - low) + low, type.dtype);
}

// For comparing with the probabilities `like`.
Value draw_chances(Call& call, Value like, const Shape& shape) {
  return random_uniform(call.graph(), call.random_stream(), {widen(like).dtype(), shape});
}

Results import_bernoulli(Call& call) {
  const Value p = call.float_input(0);
  return cast(less(draw_chances(call, p, p.shape()), widen(p)), drawn_dtype(call, p.dtype()));
}

// Each draw is looked up among the running sums of the classes' weights.
Results import_multinomial(Call& call) {
  const Value logits = widen(call.float_input(0));
  require_count("the input's shape", logits.rank(), 2);
  const Dim classes = logits.shape()[1];
  const Value weights = exp(logits - reduce(Op::ReduceMax, logits, {1}));
  const Value sums = running_total(Op::RunningSum, weights, 1);
  const Value chances =
      draw_chances(call, logits, {logits.shape()[0], call.count("sample_size", 1)});
  const Value drawn = search_sorted(sums, chances * reduce(Op::ReduceMax, sums, {1}));
  return cast(minimum(drawn, dim_like(drawn, classes - 1)), drawn_dtype(call, DType::I32));
}

Results import_dropout(Call& call) {
  const Value x = call.input(0);
  call.ignore("ratio");
  call.ignore("seed");
  call.ignore_input(1);
  if (!call.has_input(2) || call.known().find_elements(call.scalar_input(2)) == Elements{0}) {
    const Value kept = cast(one_like(x), call.opset() < 10 ? x.dtype() : DType::Bool);
    return std::vector{x, broadcast(kept, x.shape())};
  }
  const Value wide = widen(x);
  const Value asked =
      call.has_input(1) ? cast(call.scalar_input(1), wide.dtype()) : scalar_like(wide, 0.5);
  const Value ratio = select(call.scalar_input(2), asked, zero_like(wide));
  const Value kept = less_equal(ratio, draw_chances(call, x, x.shape()));
  return std::vector{cast(select(kept, wide / (-ratio + 1.0), zero_like(wide)), x.dtype()), kept};
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", import_bernoulli},
    {"Dropout", import_dropout},
    {"Multinomial", import_multinomial},
    {"RandomNormal", draw_normal<declared_type>},
    {"RandomNormalLike", draw_normal<type_of_input>},
    {"RandomUniform", draw_uniform<declared_type>},
    {"RandomUniformLike", draw_uniform<type_of_input>},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace tenon::onnx
