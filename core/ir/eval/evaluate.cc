#include "tenon/ir/evaluate.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/decompose.h"
#include "tenon/ir/input_dims.h"
#include "tenon/ir/interpret.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/semantics.h"
#include "tenon/ir/walk.h"

namespace tenon {
namespace {

constexpr int64_t kMostLanes = 1024;
// Enough to hide the interpreter's cost for each statement.
constexpr int64_t kEnoughLanes = 64;

bool has_type(const Tensor& tensor, const TensorType& type, const DimValues& dims) {
  return tensor.type() == TensorType{type.dtype, substitute(type.shape, dims)};
}

// Covers a shape that is not empty with vectors. Each spans a run along one axis and the whole of
// the axes after it, so every coordinate is a uniform part plus a fixed function of the lane.
void for_each_element(loop::Builder& builder, Ints shape,
                      const std::function<void(const Index&)>& body) {
  if (shape.empty()) {
    body({});
    return;
  }
  size_t axis = shape.size() - 1;
  int64_t inner = 1;
  while (axis > 0 && inner * shape[axis] < kEnoughLanes) inner *= shape[axis--];
  const int64_t run = std::min(shape[axis], kMostLanes / inner);
  const Shape dims = to_dims(shape);
  Shape outer(dims.begin(), dims.begin() + axis);
  outer.push_back(ceil_div(shape[axis], run));
  Shape tile(dims.begin() + axis, dims.end());
  tile[0] = run;

  builder.serial("i", outer, [&](const Index& corner) {
    const Dim start = corner.back() * run;
    builder.vector(run * inner, min(run, shape[axis] - start) * inner, [&](const Dim& lane) {
      Index index = unflatten_index(lane, tile);
      index[0] = index[0] + start;
      index.insert(index.begin(), corner.begin(), corner.end() - 1);
      body(index);
    });
  });
}

// The graph's inputs are the node's operands, and are its first nodes.
loop::Kernel kernel_of(const Graph& graph, Node node) {
  const TensorType type = node.type;
  const bool widened = is_float(type.dtype) && (node.op == Op::ReduceSum || node.op == Op::MatMul);
  if (widened) node.type.dtype = DType::F64;

  loop::Builder builder;
  for (const NodeId operand : node.operands) {
    const TensorType& given = graph[operand].type;
    builder.parameter(loop::Scope::Input, given.dtype, element_count(given.shape));
  }
  const loop::BufferId output =
      builder.parameter(loop::Scope::Output, type.dtype, element_count(type.shape));
  const ElementReader read = [&](NodeId id, const Index& index, loop::Predicate predicate) {
    const loop::Value element =
        builder.load(id, flatten_index(index, graph[id].type.shape), predicate);
    return widened ? builder.convert(Op::Cast, element, DType::F64) : element;
  };
  for_each_element(builder, to_ints(type.shape), [&](const Index& index) {
    const loop::Value element = compute_element(builder, graph, node, index, {}, read);
    builder.store(output, flatten_index(index, type.shape),
                  builder.convert(Op::Cast, element, type.dtype));
  });
  return std::move(builder).finish();
}

Tensor compute(const Node& node, const std::vector<Tensor>& operands, const DimValues& dims) {
  if (node.op == Op::Constant) return node.tensor;
  if (node.composite) {
    return walk(node.composite->body, operands, dims, compute)[node.integer("result")];
  }

  // The node alone, at its true sizes. Its type rule now decides what the bounds left open.
  Graph alone;
  Node fixed{.op = node.op, .type = {node.type.dtype, substitute(node.type.shape, dims)}};
  fixed.kernel = node.kernel;
  for (const Tensor& operand : operands) {
    fixed.operands.push_back(alone.add_input("", operand.type()).id());
  }
  for (const auto& [name, values] : node.attributes) {
    fixed.attributes[name] = substitute(values, dims);
  }
  const Value value = alone.add(std::move(fixed));
  const Ints shape = to_ints(value.shape());

  if (element_count(value.shape()) == 0) return Tensor::of(value.dtype(), shape, {});
  if (node.op == Op::Reshape) return operands[0].reshaped(shape);
  const Value parts =
      class_of(node.op) == OpClass::Composite ? decompose(value) : with_wide_arithmetic(value);
  if (parts != value) {
    alone.add_output("", parts.id());
    return walk(alone, operands, {}, compute)[0];
  }
  std::vector<std::span<const std::byte>> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), &Tensor::bytes);
  return Tensor::make(value.dtype(), shape, [&](void* memory) {
    const std::span output(static_cast<std::byte*>(memory), value.type().bytes().constant());
    if (node.kernel) {
      loop::interpret(node.kernel->definition, inputs, {output}, value.node().ints("dims"));
    } else {
      loop::interpret(kernel_of(alone, value.node()), inputs, {output});
    }
  });
}

}  // namespace

DimValues bind_dims(const Graph& graph, const std::vector<Tensor>& inputs) {
  if (inputs.size() != graph.inputs().size()) {
    fail("the graph takes {} inputs, not {}", graph.inputs().size(), inputs.size());
  }
  const auto mismatch = [&](size_t i) {
    const Graph::Port& port = graph.inputs()[i];
    fail("the input '{}' must be {}, not {}", port.name, to_string(graph[port.node].type),
         to_string(inputs[i].type()));
  };
  DimValues dims{{seed_symbol(), 0}, {run_symbol(), 0}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = graph[graph.inputs()[i].node].type.shape;
    if (shape.size() != inputs[i].shape().size()) mismatch(i);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const Symbol* symbol = symbol_bound_by(shape[axis])) {
        dims.emplace(*symbol, inputs[i].shape()[axis] / shape[axis].terms()[0].coefficient);
      }
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_type(inputs[i], graph[graph.inputs()[i].node].type, dims)) mismatch(i);
  }
  return dims;
}

Tensor evaluate_node(const Graph& graph, const Node& node, const std::vector<Tensor>& operands,
                     const DimValues& dims) {
  try {
    if (operands.size() != node.operands.size()) {
      fail("it takes {} operands, not {}", node.operands.size(), operands.size());
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const TensorType& type = graph[node.operands[i]].type;
      if (!has_type(operands[i], type, dims)) {
        fail("operand {} must be {}, not {}", i, to_string(type), to_string(operands[i].type()));
      }
    }
    return compute(node, operands, dims);
  } catch (const Error& error) {
    const std::string origin = node.origin.empty() ? "" : " '" + node.origin + "'";
    throw Error(error.status(), fmt::format("{}{}: {}", name_of(node.op), origin, error.what()));
  }
}

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs) {
  return walk(graph, inputs, bind_dims(graph, inputs),
              [&](const Node& node, const std::vector<Tensor>& operands, const DimValues& dims) {
                return evaluate_node(graph, node, operands, dims);
              });
}

}  // namespace tenon
