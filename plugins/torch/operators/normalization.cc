// Norms over the batch, groups of channels, or the last axes.
#include "operators/operators.h"
#include "tenon/sdk/frontend/images.h"

namespace tenon::torch {
namespace {

constexpr double kDefaultEpsilon = 1e-5;

struct Moments {
  Value mean;
  Value variance;
};

Moments moments_of(Value x, const Ints& axes) {
  const Value centre = mean(x, axes);
  return {centre, mean(square(x - centre), axes)};
}

Value inverse_deviation(Value variance, Call& call) {
  return reciprocal(sqrt(variance + call.factor("eps", variance, kDefaultEpsilon)));
}

// The weight and the bias line up with the axes from `axis` on.
Value with_affine(Value y, Call& call, int64_t axis) {
  if (call.has("weight")) y = y * align_to_axis(call.operand("weight", y.dtype()), axis, y.rank());
  return call.has("bias") ? y + align_to_axis(call.operand("bias", y.dtype()), axis, y.rank()) : y;
}

// Each norm takes the mean and the variance of rows.
Results normalized_rows(Value rows, Call& call) {
  const Moments own = moments_of(rows, {rows.rank() - 1});
  return {layer_norm(rows, call.factor("eps", rows, kDefaultEpsilon)), own.mean,
          inverse_deviation(own.variance, call)};
}

int64_t first_normalized_axis(Value x, Call& call) {
  const int64_t count = std::ssize(call.sizes("normalized_shape"));
  return require_rank(x, count).rank() - count;
}

Results layer_normalized(Call& call) {
  const Value x = call.self();
  const int64_t axis = first_normalized_axis(x, call);
  call.ignore({"cudnn_enable"});
  Results results = normalized_rows(flatten_from(x, axis), call);
  results[0] = with_affine(reshape(results[0], x.shape()), call, axis);
  return results;
}

Value as_groups(Value x, const Dim& groups) {
  const Dim size = element_count(dims_between(x, 2, x.rank())) *
                   floor_div(require_rank(x, 2).shape().at(1), groups);
  return reshaped(x, {x.shape().at(0), groups, size});
}

Results group_normalized(Call& call) {
  const Value x = call.self();
  call.ignore({"N", "C", "HxW", "cudnn_enabled"});
  Results results =
      normalized_rows(as_groups(x, call.size(call.has("group") ? "group" : "num_groups")), call);
  results[0] = with_affine(reshaped(results[0], x.shape()), call, 1);
  return results;
}

// The gradients of the input, the weight and the bias, from the saved statistics of the rows. The
// weight covers `count` axes from `axis` on.
Results row_norm_gradients(Call& call, const std::function<Value(Value)>& as_rows, int64_t axis,
                           int64_t count) {
  const Value gradient = widen(call.tensor(0));
  const Value rows = as_rows(call.operand(1, gradient.dtype()));
  const int64_t last = rows.rank() - 1;
  const auto saved = [&](Key key) {
    return reshaped(call.operand(key, rows.dtype()), dims_between(rows, 0, last) + Shape{1});
  };
  const Value normal = (rows - saved("mean")) * saved("rstd");
  call.ignore({"bias", "output_mask"});
  const Value scaled =
      as_rows(call.has("weight") ? gradient * align_to_axis(call.operand("weight", rows.dtype()),
                                                            axis, gradient.rank())
                                 : gradient);
  const Value of_rows =
      (scaled - mean(scaled, {last}) - normal * mean(scaled * normal, {last})) * saved("rstd");
  Ints others = identity_permutation(require_rank(gradient, axis + count).rank());
  others.erase(others.begin() + axis, others.begin() + axis + count);
  return {reshaped(of_rows, gradient.shape()),
          reduce(Op::ReduceSum, gradient * reshaped(normal, gradient.shape()), others),
          reduce(Op::ReduceSum, gradient, others)};
}

Results layer_norm_gradients(Call& call) {
  const Value x = call.tensor(1);
  const int64_t axis = first_normalized_axis(x, call);
  return row_norm_gradients(
      call, [&](Value all) { return flatten_from(all, axis); }, axis, x.rank() - axis);
}

Results group_norm_gradients(Call& call) {
  call.ignore({"N", "C", "HxW"});
  return row_norm_gradients(
      call, [&](Value all) { return as_groups(all, call.size("group")); }, 1, 1);
}

Results rms_normalized(Call& call) {
  const Value x = call.self();
  const int64_t axis = first_normalized_axis(x, call);
  const double epsilon = x.dtype() == DType::F64 ? std::numeric_limits<double>::epsilon()
                                                 : std::numeric_limits<float>::epsilon();
  const Value root = sqrt(mean(x * x, axes_from(axis, x.rank())) + call.factor("eps", x, epsilon));
  return {with_affine(x / root, call, axis), reciprocal(root)};
}

// The running statistics after a step in which `count` elements had these, as vectors.
Moments updated_statistics(Call& call, const Moments& own, const Dim& count) {
  const Value momentum = call.factor("momentum", own.mean, 0);
  const auto moved = [&](Key key, Value target) {
    return call.operand(key, target.dtype()) * (-momentum + 1.0) +
           flatten_from(target, 0) * momentum;
  };
  return {moved("running_mean", own.mean),
          moved("running_var",
                own.variance * (dim_like(momentum, count) / dim_like(momentum, count - 1)))};
}

void write_statistics(Call& call, const Moments& running) {
  call.write("running_mean", stop_gradient(running.mean));
  call.write("running_var", stop_gradient(running.variance));
}

// One product and one sum, which fold into a convolution before them.
Value normalized_by_running_statistics(Value x, Call& call) {
  Value scale = inverse_deviation(call.operand("running_var", x.dtype()), call);
  if (call.has("weight")) scale = scale * call.operand("weight", x.dtype());
  Value shift = -call.operand("running_mean", x.dtype()) * scale;
  if (call.has("bias")) shift = shift + call.operand("bias", x.dtype());
  return x * align_to_axis(scale, 1, x.rank()) + align_to_axis(shift, 1, x.rank());
}

// After the result come the saved mean and inverse deviation, perhaps an unused tensor, and in the
// functional forms the new running statistics.
Results batch_normalized(Call& call) {
  const Value x = require_rank(call.self(), 2);
  call.ignore({"cudnn_enabled", "momentum"});
  const bool is_functional = call.mentions("functional");
  Results results;
  Moments running;
  if (call.flag("training", call.mentions("with_update"))) {
    const Value image = channels_last(x);
    const Moments own = moments_of(image, axes_from(0, x.rank() - 1));
    const Value scale = inverse_deviation(own.variance, call);
    results = {channels_first(with_affine((image - own.mean) * scale, call, x.rank() - 1)),
               own.mean, scale};
    if (call.has("running_mean"))
      running = updated_statistics(call, own, element_count(dims_between(image, 0, x.rank() - 1)));
    if (call.has("running_mean") && !is_functional) write_statistics(call, running);
  } else {
    running = {call.operand("running_mean", x.dtype()), call.operand("running_var", x.dtype())};
    results = {normalized_by_running_statistics(x, call), running.mean,
               inverse_deviation(running.variance, call)};
  }
  if (call.mentions("_update")) results.push_back(zeros(call.graph(), DType::U8, {0}));
  if (is_functional) results.insert(results.end(), {running.mean, running.variance});
  for (size_t i = 1; i < results.size(); ++i) {
    if (call.wants(i) && call.result_shape(i) == Shape{0})
      results[i] = zeros(call.graph(), x.dtype(), {0});
  }
  return results;
}

Results batch_norm_gradients(Call& call) {
  const Value gradient = channels_last(require_rank(widen(call.tensor(0)), 2));
  const auto vector = [&](Key key) { return call.operand(key, gradient.dtype()); };
  const bool trains = call.flag("train");
  call.ignore({"running_mean", "running_var", "save_mean", "save_invstd", "eps", "output_mask"});
  const Value scale =
      trains ? vector("save_invstd") : inverse_deviation(vector("running_var"), call);
  const Value centred =
      channels_last(require_rank(vector(1), 2)) - vector(trains ? "save_mean" : "running_mean");
  const Ints axes = axes_from(0, gradient.rank() - 1);
  const Value of_bias = reduce(Op::ReduceSum, gradient, axes);
  const Value of_weight = reduce(Op::ReduceSum, gradient * centred, axes) * scale;
  const Value count = dim_like(gradient, element_count(permute(gradient.shape(), axes)));
  const Value own =
      trains ? gradient - of_bias / count - centred * (of_weight * scale / count) : gradient;
  return {channels_first(own * (call.has("weight") ? scale * vector("weight") : scale)), of_weight,
          of_bias};
}

Value instance_normalized(Value x, Call& call) {
  call.ignore({"cudnn_enabled", "momentum"});
  if (!call.flag("use_input_stats")) return normalized_by_running_statistics(x, call);
  const Value rows = flatten_from(require_rank(x, 2), 2);
  if (call.has("running_mean")) {
    const Moments own = moments_of(rows, {2});
    write_statistics(call, updated_statistics(call, {mean(own.mean, {0}), mean(own.variance, {0})},
                                              rows.shape().at(2)));
  }
  return with_affine(reshape(normalized_rows(rows, call)[0], x.shape()), call, 1);
}

Results weight_normalized(Call& call) {
  const Value direction = call.self();
  Ints others = identity_permutation(direction.rank());
  if (const int64_t axis = call.integer("dim", 0); axis != -1)
    std::erase(others, resolve_axis(axis, direction.rank()));
  const Value length = vector_norm(direction, 2, others);
  return {direction * (call.operand(1, direction.dtype()) / length), length};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"layer_norm native_layer_norm", layer_normalized},
      {"native_layer_norm_backward", layer_norm_gradients},
      {"group_norm native_group_norm", group_normalized},
      {"native_group_norm_backward", group_norm_gradients},
      {"rms_norm _fused_rms_norm", rms_normalized},
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
       "_native_batch_norm_legit_functional _batch_norm_with_update "
       "_batch_norm_with_update_functional "
       "_batch_norm_no_update",
       batch_normalized},
      {"native_batch_norm_backward", batch_norm_gradients},
      {"instance_norm", instance_normalized},
      {"_weight_norm _weight_norm_interface", weight_normalized},
  };
}

}  // namespace tenon::torch
