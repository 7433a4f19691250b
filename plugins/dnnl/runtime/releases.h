// What differs between oneDNN 2 and 3.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

namespace tenon::onednn {

#if DNNL_VERSION_MAJOR >= 3

inline dnnl::memory::dims dims_of(const dnnl::memory::desc& tensor) { return tensor.get_dims(); }

inline void append_activation(dnnl::post_ops& post_ops, dnnl::algorithm activation, float alpha) {
  post_ops.append_eltwise(activation, alpha, 0);
}

template <typename Primitive, typename... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                              const Arguments&... arguments) {
  return typename Primitive::primitive_desc(engine, arguments..., attributes);
}

/// A pool that takes the gaps between its window's elements.
using Pool = dnnl::pooling_forward;

#else

inline dnnl::memory::dims dims_of(const dnnl::memory::desc& tensor) { return tensor.dims(); }

inline void append_activation(dnnl::post_ops& post_ops, dnnl::algorithm activation, float alpha) {
  post_ops.append_eltwise(1, activation, alpha, 0);
}

template <typename Primitive, typename... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                              const Arguments&... arguments) {
  return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes,
                                            engine);
}

using Pool = dnnl::pooling_v2_forward;

#endif

}  // namespace tenon::onednn
