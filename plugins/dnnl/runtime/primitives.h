// Describes library calls to oneDNN.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "tenon/sdk/library/calls.h"

namespace tenon::onednn {

using Descriptor = dnnl::memory::desc;

const dnnl::engine& cpu_engine();

// An operand in row-major order, with its axes as oneDNN numbers them.
Descriptor row_major(const sdk::LibraryCall& call, std::string_view operand);

// An image as [N, C / block, H, W, block], with no padding.
struct ImageLayout {
  int64_t block = 1;
  dnnl::memory::format_tag tag{};
};
std::optional<ImageLayout> layout_of(const Descriptor& image);

// For as many threads as OpenMP would now use. `x` is the layout that the input is stored in; the
// primitive may want another. A function that this plugin lacks is TENON_UNAVAILABLE.
dnnl::primitive_desc describe_primitive(const sdk::LibraryCall& call, const Descriptor& x);

}  // namespace tenon::onednn
