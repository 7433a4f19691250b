// The text forms of both IRs. Whatever is printed parses back to the same thing.
#pragma once

#include <string>
#include <string_view>

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel.h"

namespace tenon {

// Small constants are spelled out. The others are numbered, and appended to `constants` if given.
std::string to_text(const Graph& graph, std::vector<Tensor>* constants = nullptr);
// `constant(number, type)` supplies the numbered constants. Errors give the line and column.
Graph parse_graph(std::string_view text,
                  const std::function<Tensor(size_t, const TensorType&)>& constant = {});

// Values and variables are numbered as they appear, so kernels that do the same have the same text.
std::string to_text(const loop::Kernel& kernel);
loop::Kernel parse_kernel(std::string_view text);

// As it stands in the text of its node.
std::string to_text(const CustomKernel& kernel);

Dim parse_dim(std::string_view text, const std::vector<Symbol>& symbols);

}  // namespace tenon
