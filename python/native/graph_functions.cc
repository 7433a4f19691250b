// The functions that add nodes, as methods of their first operand. tenon.ir has checked that the
// operands are of one graph, and has resolved the axes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "graph.h"
#include "names.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/sparse.h"

namespace tenon::python {
namespace {

// Wraps a function whose first parameter is an operation, to take the operation's name.
template <typename... Rest>
auto by_op_name(Value (*function)(Op, Value, Rest...)) {
  return [function](Value x, const std::string& op, Rest... rest) {
    return function(op_named(op), x, rest...);
  };
}

void bind_movement(nb::class_<Value>& value) {
  value.def("cast", [](Value x, const std::string& dtype) { return cast(x, dtype_named(dtype)); })
      .def("widen", widen)
      .def("broadcast", broadcast)
      .def("reshape", reshape)
      .def("transpose", transpose)
      .def("transpose_matrix", transpose_matrix)
      .def("slice", slice)
      .def("slice_axis", slice_axis)
      .def("pad", pad)
      .def("gather", gather)
      .def("gather_elements", gather_elements)
      .def("unsqueeze", frontend::unsqueeze)
      .def("squeeze", frontend::squeeze)
      .def("move_axis", frontend::move_axis)
      .def("split", frontend::split)
      .def("repeat", frontend::repeat_elements)
      .def("windows",
           [](Value x, const Sliding& sliding, double fill) { return windows(x, sliding, fill); });
}

void bind_arithmetic(nb::class_<Value>& value) {
  value.def("log1p", frontend::log1p)
      .def("expm1", frontend::expm1)
      .def("relu", frontend::relu)
      .def("sigmoid", frontend::sigmoid)
      .def("softplus", frontend::softplus)
      .def("log_softmax", frontend::log_softmax)
      .def("reduce", by_op_name(reduce))
      .def("mean", mean)
      .def("position_of_extreme", by_op_name(frontend::position_of_extreme))
      .def("conv", conv)
      .def("pool", by_op_name(pool))
      .def("softmax", softmax)
      .def("layer_norm", layer_norm)
      .def("gelu", gelu)
      .def("attention", attention)
      .def("running_total", by_op_name(running_total))
      .def("arg_sort", arg_sort)
      .def("search_sorted", search_sorted)
      .def("scatter", by_op_name(scatter))
      .def("update_slice", update_slice)
      .def("sparse_matmul",
           [](Value values, Value columns, Value starts, Value dense) {
             return frontend::sparse_matmul({values, columns, starts}, dense);
           })
      .def("sparse_transpose", [](Value values, Value columns, Value starts, const Dim& count) {
        const auto result = frontend::sparse_transpose({values, columns, starts}, count);
        return std::vector{result.values, result.columns, result.starts};
      });
}

}  // namespace

void bind_graph_functions(nb::module_& module, nb::class_<Value>& value) {
  nb::class_<Sliding>(module, "Sliding").def(nb::init<Ints, Ints, Ints, Shape, Shape>());
  module.def("resolve_axes", frontend::resolve_axes);
  bind_movement(value);
  bind_arithmetic(value);
}

}  // namespace tenon::python
