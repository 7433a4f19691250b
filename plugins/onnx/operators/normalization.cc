// Normalisation. Channels are the second axis.
#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::onnx {
namespace {

Value epsilon(Call& call) { return scalar_like(call.input(0), call.real("epsilon", 1e-5)); }

// The statistics are computed in the input's type, which is never narrower than float32.
void check_stash_type(Call& call) {
  const DType stash = dtype_from_code(call.integer("stash_type", 1));
  if (arithmetic_dtype(stash) != DType::F32 && stash != call.input(0).dtype()) {
    fail("statistics in {} are not supported", info(stash).numpy_name);
  }
}

Value per_channel(Value parameter, Value x) { return align_to_axis(parameter, 1, x.rank()); }

// To mean 0 and variance 1 over all the axes from `axis` on.
Value standardize(Value x, int64_t axis, Value epsilon) {
  return reshape(layer_norm(flatten_from(x, axis), epsilon), x.shape());
}

Results import_batch_normalization(Call& call) {
  const Value given = require_rank(call.float_input(0), 1);
  const Value x = given.rank() == 1 ? unsqueeze(given, {1}) : given;
  const bool trains = call.flag("training_mode");
  if (!trains && (call.wants_output(1) || call.wants_output(2))) {
    fail("training mode needs opset 14; export the model for inference, after model.eval()");
  }
  const double momentum = call.real("momentum", 0.9);
  // The parameters' own shape says whether they are spatial.
  call.ignore("spatial");
  const auto parameter = [&](size_t index) { return cast(call.float_input(index), x.dtype()); };
  if (!trains) {
    const Value scale = parameter(1) / sqrt(parameter(4) + epsilon(call));
    // The mean goes first: scaling a large one would round away the distance from it.
    const Value centred = x - per_channel(parameter(3), x);
    return reshape(centred * per_channel(scale, x) + per_channel(parameter(2), x), given.shape());
  }
  Ints axes = axes_from(1, x.rank());
  axes[0] = 0;
  const Value average = mean(x, axes);
  const Value centred = x - average;
  const Value variance = mean(centred * centred, axes);
  const Value y = centred / sqrt(variance + epsilon(call)) * per_channel(parameter(1), x) +
                  per_channel(parameter(2), x);
  const auto running = [&](size_t index, Value current) {
    return cast(parameter(index) * momentum + squeeze(current, axes) * (1 - momentum),
                call.input(index).dtype());
  };
  return std::vector{reshape(y, given.shape()), running(3, average), running(4, variance)};
}

Results import_layer_normalization(Call& call) {
  const Value x = call.float_input(0);
  const int64_t axis = resolve_axis(call.integer("axis", -1), x.rank());
  check_stash_type(call);
  Value y = standardize(x, axis, epsilon(call)) * call.input(1);
  if (call.has_input(2)) y = y + call.input(2);
  if (call.output_count() == 1) return y;

  const Ints axes = axes_from(axis, x.rank());
  const Value average = mean(x, axes);
  const Value centred = x - average;
  const Value inverse_deviation = one_like(x) / sqrt(mean(centred * centred, axes) + epsilon(call));
  const DType stash = dtype_from_code(call.integer("stash_type", 1));
  return std::vector{y, cast(average, stash), cast(inverse_deviation, stash)};
}

Results import_rms_normalization(Call& call) {
  const Value x = call.float_input(0);
  const Value scale = call.float_input(1);
  const int64_t axis = resolve_axis(call.integer("axis", -1), x.rank());
  check_stash_type(call);
  return cast(rms_norm(x, axis, call.real("epsilon", 1e-5)), scale.dtype()) * scale;
}

Results import_instance_normalization(Call& call) {
  const Value x = require_rank(call.float_input(0), 2);
  return standardize(x, 2, epsilon(call)) * per_channel(call.input(1), x) +
         per_channel(call.input(2), x);
}

Results import_group_normalization(Call& call) {
  const Value x = require_rank(call.float_input(0), 2);
  const int64_t groups = call.count("num_groups");
  const Dim group_size = floor_div(x.shape()[1], groups);
  require_same_size(
      group_size * groups, x.shape()[1],
      fmt::format("{} channels do not make {} groups", to_string(x.shape()[1]), groups));
  check_stash_type(call);
  const Value grouped =
      reshape(x, Shape{x.shape()[0], groups, group_size} + dims_between(x, 2, x.rank()));
  // Before opset 21, there is one scale and one bias for each group.
  const auto parameter = [&](size_t index) {
    const Value values = require_rank(call.input(index), 1);
    return per_channel(call.opset() < 21 ? repeat_elements(values, 0, group_size) : values, x);
  };
  return reshape(standardize(grouped, 2, epsilon(call)), x.shape()) * parameter(1) + parameter(2);
}

Results import_lp_normalization(Call& call) {
  const Value given = call.float_input(0);
  const int64_t axis = resolve_axis(call.integer("axis", -1), given.rank());
  const Value x = given * scale_for_squares(given, {axis});
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, not {}", p);
  const Value total = reduce(Op::ReduceSum, p == 1 ? abs(x) : x * x, {axis});
  return select(equal(total, zero_like(x)), zero_like(x), x / (p == 1 ? total : sqrt(total)));
}

Results import_mean_variance_normalization(Call& call) {
  const Value x = call.float_input(0);
  Ints axes = resolve_axes(call.ints("axes", Ints{0, 2, 3}), x.rank());
  if (axes.empty()) axes = axes_from(0, x.rank());
  if (call.opset() < 9) {
    axes = axes_from(call.flag("across_channels") ? 1 : 2, x.rank());
    axes.push_back(0);
    if (!call.flag("normalize_variance", true)) return x - mean(x, axes);
  }
  const double least_deviation = call.opset() < 29 ? 1e-9 : call.real("epsilon", 1e-9);
  const Value centred = x - mean(x, axes);
  return centred / (sqrt(mean(centred * centred, axes)) + least_deviation);
}

Results import_lrn(Call& call) {
  const Value x = require_rank(call.float_input(0), 2);
  const int64_t size = call.count("size");
  // As a pool sees [N, C, pixels], the channels are its one spatial axis.
  const Sliding sliding{{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
  const Value total = reshape(pool(Op::SumPool, flatten_from(x * x, 2), sliding), x.shape());
  const Value base =
      total * (call.real("alpha", 1e-4) / static_cast<double>(size)) + call.real("bias", 1);
  return x / pow(base, scalar_like(x, call.real("beta", 0.75)));
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", import_batch_normalization},
    {"GroupNormalization", import_group_normalization},
    {"InstanceNormalization", import_instance_normalization},
    {"LRN", import_lrn},
    {"LayerNormalization", import_layer_normalization},
    {"LpNormalization", import_lp_normalization},
    {"MeanVarianceNormalization", import_mean_variance_normalization},
    {"RMSNormalization", import_rms_normalization},
    // ONNX Runtime put this one in the standard domain.
    {"SimplifiedLayerNormalization", import_rms_normalization},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace tenon::onnx
