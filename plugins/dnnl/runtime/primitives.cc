#include "runtime/primitives.h"

#include "runtime/releases.h"

namespace tenon::onednn {
namespace {

using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;

bool is_matrix_product(const sdk::LibraryCall& call) {
  return call.function == "dense" || call.function == "matmul";
}

Descriptor in_any_layout(const Descriptor& tensor) { return {dims_of(tensor), kFloat, Tag::any}; }

// The caller owns the scratch memory, so that sessions can share a primitive.
dnnl::primitive_attr attributes_of(const sdk::LibraryCall& call) {
  dnnl::post_ops post_ops;
  if (call.has("residual")) post_ops.append_sum();
  if (call.has("swish")) append_activation(post_ops, dnnl::algorithm::eltwise_swish, 1);
  if (call.has("gelu_approximate")) {
    const bool with_tanh = call.number("gelu_approximate") != 0;
    append_activation(
        post_ops,
        with_tanh ? dnnl::algorithm::eltwise_gelu_tanh : dnnl::algorithm::eltwise_gelu_erf, 0);
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(post_ops);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Descriptor bias_of(const sdk::LibraryCall& call) {
  return call.has("bias") ? row_major(call, "bias") : Descriptor();
}

dnnl::primitive_desc describe_convolution(const sdk::LibraryCall& call, const Descriptor& x) {
  Descriptor from = row_major(call, "x");
  Descriptor to = row_major(call, "result");
  // A blocked layout pays for its reordering only if some neighbour shares it.
  if (x != from || call.operand("result").layout_owner >= 0) {
    from = in_any_layout(from);
    to = in_any_layout(to);
  }
  Dims gaps = call.integers("dilations");
  for (int64_t& gap : gaps) --gap;
  return describe<dnnl::convolution_forward>(
      cpu_engine(), attributes_of(call), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, from, in_any_layout(row_major(call, "weights")),
      bias_of(call), to, call.integers("strides"), gaps, call.integers("before"),
      call.integers("after"));
}

dnnl::primitive_desc describe_product(const sdk::LibraryCall& call) {
  const Descriptor weights = row_major(call, "weights");
  return describe<dnnl::matmul>(cpu_engine(), attributes_of(call), row_major(call, "x"),
                                call.function == "dense" ? in_any_layout(weights) : weights,
                                bias_of(call), row_major(call, "result"));
}

// The result takes the input's layout.
dnnl::primitive_desc describe_pool(const sdk::LibraryCall& call, const Descriptor& x) {
  auto algorithm = dnnl::algorithm::pooling_max;
  if (call.function == "average_pool") {
    algorithm = call.number("counts_padding") != 0 ? dnnl::algorithm::pooling_avg_include_padding
                                                   : dnnl::algorithm::pooling_avg_exclude_padding;
  }
  const Descriptor result(dims_of(row_major(call, "result")), kFloat, layout_of(x).value().tag);
  return describe<Pool>(cpu_engine(), attributes_of(call), dnnl::prop_kind::forward_inference,
                        algorithm, x, result, call.integers("strides"), call.integers("sizes"),
                        Dims{0, 0}, call.integers("before"), call.integers("after"));
}

}  // namespace

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

Descriptor row_major(const sdk::LibraryCall& call, std::string_view operand) {
  Dims shape = call.operand(operand).shape;
  if (is_matrix_product(call)) {
    shape.insert(shape.begin(), call.operand("result").shape.size() - shape.size(), 1);
    // No strides stand for the dense ones.
    return {shape, kFloat, Dims()};
  }
  if (operand == "bias") return {shape, kFloat, Tag::a};
  if (shape.size() != 4) fail("the operand '{}' of {} is no image", operand, call.function);
  if (operand != "weights") return {{shape[0], shape[3], shape[1], shape[2]}, kFloat, Tag::nhwc};
  const int64_t groups = call.integers("groups").at(0);
  if (groups <= 1) return {{shape[3], shape[2], shape[0], shape[1]}, kFloat, Tag::hwio};
  return {{groups, shape[3] / groups, shape[2], shape[0], shape[1]}, kFloat, Tag::hwigo};
}

std::optional<ImageLayout> layout_of(const Descriptor& image) {
  const Dims dims = dims_of(image);
  for (const ImageLayout layout :
       {ImageLayout{dims[1], Tag::nhwc}, {16, Tag::nChw16c}, {8, Tag::nChw8c}, {1, Tag::nchw}}) {
    if (dims[1] % layout.block == 0 && image == Descriptor(dims, kFloat, layout.tag)) return layout;
  }
  return std::nullopt;
}

dnnl::primitive_desc describe_primitive(const sdk::LibraryCall& call, const Descriptor& x) {
  if (call.function == "convolution") return describe_convolution(call, x);
  if (is_matrix_product(call)) return describe_product(call);
  if (call.function == "max_pool" || call.function == "average_pool") return describe_pool(call, x);
  unavailable("this plugin lacks the function '{}'; upgrade it", call.function);
}

}  // namespace tenon::onednn
