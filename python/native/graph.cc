// Handles to dims, constants and graphs. The package tenon.ir gives them their Python form.
//
// Python's graph is a wire::Imported, so that a loaded model keeps the names of its operators for
// pins. Python holds a node as its graph and its id, and asks for a Value at each use.
#include "graph.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "errors.h"
#include "names.h"
#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/text.h"
#include "tenon/ir/type_rules.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/wire.h"
#include "values.h"

namespace tenon::python {
namespace {

using wire::Imported;

// A model's names need not be UTF-8.
nb::object readable(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

void bind_dim(nb::module_& module) {
  nb::class_<Dim>(module, "Dim")
      .def(nb::init<int64_t>())
      .def_static("named", [](const std::string& name, int64_t least,
                              int64_t most) { return Dim(Symbol::named(name, {least, most})); })
      .def("constant",
           [](const Dim& x) { return x.is_constant() ? nb::cast(x.constant()) : nb::none(); })
      .def("name",
           [](const Dim& x) { return x.as_symbol() ? readable(x.as_symbol()->name) : nb::none(); })
      .def("bounds", [](const Dim& x) { return std::pair(x.bounds().min, x.bounds().max); })
      .def("text", [](const Dim& x) { return readable(to_string(x)); })
      .def("equals", [](const Dim& a, const Dim& b) { return a == b; })
      .def("add", [](const Dim& a, const Dim& b) { return a + b; })
      .def("subtract", [](const Dim& a, const Dim& b) { return a - b; })
      .def("multiply", [](const Dim& a, const Dim& b) { return a * b; })
      .def("floor_div", [](const Dim& a, const Dim& b) { return floor_div(a, b); })
      .def("mod", [](const Dim& a, const Dim& b) { return mod(a, b); })
      .def("min", [](const Dim& a, const Dim& b) { return min(a, b); })
      .def("max", [](const Dim& a, const Dim& b) { return max(a, b); });
}

// A Tensor is immutable, and Python's arrays are not.
Tensor copy_of_array(const std::string& role, const std::string& name, nb::handle value,
                     const std::string& dtype) {
  const Tensor given = about(role, name, [&] { return to_tensor(value, find_dtype(dtype)); });
  return Tensor::make(given.dtype(), given.shape(), [&](void* memory) {
    if (given.dtype() == DType::Bool) {
      std::ranges::transform(given.bytes(), static_cast<bool*>(memory),
                             [](std::byte byte) { return byte != std::byte{0}; });
    } else {
      std::ranges::copy(given.bytes(), static_cast<std::byte*>(memory));
    }
  });
}

nb::ndarray<nb::numpy, const uint8_t> shared_bytes(const Tensor& tensor) {
  return {tensor.bytes().data(), {tensor.bytes().size()}, nb::find(tensor)};
}

void bind_constant(nb::module_& module) {
  module.def("numpy_dtype_name",
             [](const std::string& name) { return info(dtype_named(name)).numpy_name; });
  nb::class_<Tensor>(module, "Constant")
      .def_static("copy_of", copy_of_array, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("dtype", [](const Tensor& x) { return info(x.dtype()).numpy_name; })
      .def("shape", &Tensor::shape)
      .def("bytes", shared_bytes);
}

Value node_at(Imported& model, NodeId id) {
  if (id >= model.graph.size()) fail("the graph has no node %{}", id);
  return {model.graph, id};
}

nb::list ports_of(const std::vector<Graph::Port>& ports) {
  nb::list named;
  for (const Graph::Port& port : ports)
    named.append(nb::make_tuple(readable(port.name), port.node));
  return named;
}

bool has_port(const std::vector<Graph::Port>& ports, const std::string& name) {
  return std::ranges::count(ports, name, &Graph::Port::name) != 0;
}

// The dims that no node sets, and that the graph's inputs or its surroundings must therefore give.
Shape free_dims(const Imported& model) {
  std::vector<Symbol> symbols = model.graph.symbols();
  for (NodeId id = 0; id < model.graph.size(); ++id) {
    for (const Symbol& set : symbols_set_by(model.graph[id])) std::erase(symbols, set);
  }
  return {symbols.begin(), symbols.end()};
}

// A node that is refused leaves the graph as it was.
Value add_operation(Imported& model, const std::string& op, std::vector<NodeId> operands,
                    Attributes attributes, const std::optional<std::string>& dtype,
                    const std::optional<Shape>& shape) {
  Node node{
      .op = op_named(op), .operands = std::move(operands), .attributes = std::move(attributes)};
  if (node.op == Op::Input || node.op == Op::Constant) fail("add this node with Graph.{}", op);
  if (node.op == Op::Composite) fail("add this node with Graph.composite");
  for (const NodeId operand : node.operands) node_at(model, operand);
  const TensorType declared{dtype ? dtype_named(*dtype) : DType::F32, shape.value_or(Shape())};
  node.type = declared;
  node.type = infer_type(model.graph, node);
  if ((dtype && node.type.dtype != declared.dtype) || (shape && node.type.shape != *shape)) {
    fail("{} gives {}, and not the dtype or the shape that is asked for", op, to_string(node.type));
  }
  verify(model.graph, node);
  return model.graph.add(std::move(node));
}

std::vector<Value> add_named(Imported& model, const std::string& name, const Imported& body,
                             const std::vector<Value>& operands,
                             decltype(Composite::attributes) attributes) {
  verify(body.graph);
  return add_composite(model.graph, {name, std::move(attributes), body.graph}, operands);
}

nb::object composite_of(Value x) {
  const Composite* composite = x.node().composite.get();
  if (composite == nullptr) return nb::none();
  return nb::make_tuple(readable(composite->name),
                        nb::cast(composite->attributes, nb::rv_policy::copy),
                        Imported{composite->body});
}

Imported without_outputs(const Imported& model) {
  Imported result;
  for (NodeId id = 0; id < model.graph.size(); ++id) {
    const Node& node = model.graph[id];
    node.op == Op::Input ? result.graph.add_input(node.origin, node.type) : result.graph.add(node);
  }
  return result;
}

// tenon::rewrite owns the graph that it builds, but Python may keep a value past the rewrite. So
// that graph is lent to `draft` for each call of `rule`, and the last call leaves a copy there.
Imported rewrite_through(const Imported& model, Imported& draft, const nb::callable& rule) {
  // The rule may add nodes to the model.
  Imported result = model;
  const std::vector<bool> live = result.graph.live();
  NodeId last = 0;
  for (NodeId id = 0; id < live.size(); ++id) {
    if (live[id] && result.graph[id].op != Op::Input) last = id;
  }
  result.graph = rewrite(result.graph, [&](Value copy, NodeId original) {
    std::swap(copy.graph(), draft.graph);
    const nb::object answer = parking_at_exit([&] { return rule(copy.id(), original); });
    const NodeId replacement = node_at(draft, nb::cast<NodeId>(answer)).id();
    if (original == last) {
      copy.graph() = draft.graph;
    } else {
      std::swap(copy.graph(), draft.graph);
    }
    return Value(copy.graph(), replacement);
  });
  return result;
}

void bind_graph_class(nb::module_& module) {
  nb::class_<Imported>(module, "Graph")
      .def(nb::init<>())
      .def_static(
          "decode",
          [](nb::handle value) { return Imported{wire::decode_graph(from_python(value))}; },
          nb::arg().none())
      .def("encode", [](const Imported& x) { return to_python(wire::encode(x.graph).raw()); })
      .def("text", [](const Imported& x) { return readable(to_text(x.graph)); })
      .def("size", [](const Imported& x) { return x.graph.size(); })
      .def("node", node_at)
      .def("inputs", [](const Imported& x) { return ports_of(x.graph.inputs()); })
      .def("outputs", [](const Imported& x) { return ports_of(x.graph.outputs()); })
      .def("has_input", [](const Imported& x,
                           const std::string& name) { return has_port(x.graph.inputs(), name); })
      .def("has_output", [](const Imported& x,
                            const std::string& name) { return has_port(x.graph.outputs(), name); })
      .def("users", [](const Imported& x) { return x.graph.users(); })
      .def("free_dims", free_dims)
      .def("set_origin", [](Imported& x, const std::string& name) { x.graph.set_origin(name); })
      .def("add_input",
           [](Imported& x, const std::string& name, const std::string& dtype, const Shape& shape) {
             return x.graph.add_input(name, {dtype_named(dtype), shape});
           })
      .def("add_constant",
           [](Imported& x, const Tensor& tensor) { return x.graph.add_constant(tensor); })
      .def("add_dim", [](Imported& x, const Dim& dim) { return dim_value(x.graph, dim); })
      .def("add", add_operation)
      .def("add_composite", add_named)
      .def("add_output",
           [](Imported& x, const std::string& name, NodeId id) { x.graph.add_output(name, id); })
      .def("without_outputs", without_outputs)
      .def("rewrite", rewrite_through);
}

void bind_node(nb::class_<Value>& value) {
  value.def("id", &Value::id)
      .def("op", [](Value x) { return name_of(x.op()); })
      .def("operands", [](Value x) { return x.node().operands; })
      .def("attributes", [](Value x) { return x.node().attributes; })
      .def("dtype", [](Value x) { return info(x.dtype()).numpy_name; })
      .def("shape", [](Value x) { return x.shape(); })
      .def("type_text", [](Value x) { return readable(to_string(x.type())); })
      .def("origin", [](Value x) { return readable(x.node().origin); })
      .def("is_output", [](Value x) { return x.graph().is_output(x.id()); })
      .def("composite", composite_of)
      .def("constant", [](Value x) {
        return x.op() == Op::Constant ? std::optional(x.node().tensor) : std::nullopt;
      });
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_dim(module);
  bind_constant(module);
  nb::class_<Value> value(module, "Value");
  bind_node(value);
  bind_graph_class(module);
  bind_graph_functions(module, value);
  bind_graph_driver(module);
}

}  // namespace tenon::python
