#include "tenon/tune/inputs.h"

#include <algorithm>
#include <random>

#include "tenon/abi/error.h"
#include "tenon/ir/input_dims.h"
#include "tenon/ir/sample_sizes.h"

namespace tenon::tuning {
namespace {

Tensor made_up_tensor(const TensorType& type, const DimSizes& sizes, std::mt19937& engine) {
  const auto size_of_symbol = [&](const Symbol& symbol) {
    return Dim(sizes.contains(symbol.name) ? sizes.at(symbol.name) : Dim(symbol).typical());
  };
  Shape shape;
  for (const Dim& dim : type.shape) shape.push_back(dim.substitute(size_of_symbol));
  const int64_t count = element_count(shape).constant();
  return Tensor::make(type.dtype, to_ints(shape), [&](void* memory) {
    std::uniform_real_distribution<double> random(-1, 1);
    visit_dtype(type.dtype, [&]<typename T>(T) {
      std::generate_n(static_cast<T*>(memory), count, [&] {
        const double value = random(engine);
        return static_cast<T>(is_float(type.dtype) ? value : std::ceil(value));
      });
    });
  });
}

}  // namespace

DimSizes dim_sizes_of(const Graph& graph, const Inputs& given) {
  DimValues fixed;
  for (const auto& [name, id] : graph.inputs()) {
    const Shape& shape = graph[id].type.shape;
    if (!given.contains(name) || given.at(name).shape().size() != shape.size()) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const Symbol* symbol = symbol_bound_by(shape[axis])) {
        fixed[*symbol] = given.at(name).shape()[axis] / shape[axis].terms()[0].coefficient;
      }
    }
  }
  DimSizes sizes;
  for (const auto& [symbol, size] : sample_sizes(graph, fixed)) sizes[symbol.name] = size;
  return sizes;
}

Inputs complete_inputs(const Graph& graph, const Inputs& given, const DimSizes& sizes) {
  Inputs inputs;
  for (const auto& [name, id] : graph.inputs()) {
    std::mt19937 engine(inputs.size());
    inputs.emplace(name, given.contains(name) ? given.at(name)
                                              : made_up_tensor(graph[id].type, sizes, engine));
  }
  return inputs;
}

Graph with_bound_dims(const Graph& graph) {
  Graph bound;
  for (const Symbol& symbol : graph.symbols()) {
    bound.add_input(fmt::format("size of {}", symbol.name), {DType::F32, {symbol}});
  }
  const NodeId shift = bound.size();
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand += shift;
    if (node.op == Op::Input) {
      bound.add_input(graph.inputs()[bound.inputs().size() - shift].name, node.type);
    } else {
      bound.add(std::move(node));
    }
  }
  for (const auto& [name, id] : graph.outputs()) bound.add_output(name, id + shift);
  return bound;
}

}  // namespace tenon::tuning
