// Handles to tensor expressions and schedules. The package tenon.te gives them their Python form.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "context.h"
#include "names.h"
#include "tenon/compile/compile.h"
#include "tenon/ir/te/nodes.h"
#include "tenon/ir/te/schedule.h"
#include "tenon/ir/text.h"
#include "tenon/sdk/operator_call.h"
#include "values.h"

namespace tenon::python {
namespace {

using Exprs = std::vector<te::Expr>;
using Tensors = std::vector<te::Tensor>;

const Dim* as_index(const te::Expr& x) {
  return x.node().kind == te::ExprNode::Kind::Index ? &x.node().index : nullptr;
}

Shape as_shape(const Exprs& sizes) {
  Shape shape;
  for (const te::Expr& size : sizes) {
    if (as_index(size) == nullptr) fail("a size must be an integer, or a formula of te.var");
    shape.push_back(*as_index(size));
  }
  return shape;
}

void bind_expressions(nb::module_& module) {
  nb::class_<te::Expr>(module, "Expr")
      .def_static("integer", [](int64_t value) { return te::Expr(value); })
      .def_static("real", [](double value) { return te::Expr(value); })
      .def_static("dim", [](const std::string& name, int64_t least,
                            int64_t most) { return te::Expr(Symbol::named(name, {least, most})); })
      .def_static("elementwise", [](const std::string& op,
                                    const Exprs& x) { return elementwise(op_named(op), x); })
      .def("dtype", [](const te::Expr& x) { return std::string(info(x.dtype()).numpy_name); })
      .def("index",
           [](const te::Expr& x) -> nb::object {
             const Dim* index = as_index(x);
             if (index == nullptr) return nb::none();
             return index->is_constant() ? nb::cast(index->constant())
                                         : nb::cast(to_string(*index));
           })
      .def("cast",
           [](const te::Expr& x, const std::string& to) { return cast(x, dtype_named(to)); })
      .def("floor_quotient", te::floor_quotient)
      .def("floor_remainder", te::floor_remainder)
      .def("reduce",
           [](const te::Expr& x, const std::string& op, const std::vector<te::Axis>& axes) {
             return reduce(op_named(op), x, axes);
           });

  nb::class_<te::Axis, te::Expr>(module, "Axis")
      .def_static("to_reduce",
                  [](const te::Expr& extent, const std::string& name) {
                    return te::reduce_axis(as_shape({extent})[0], name);
                  })
      .def("name", &te::Axis::name)
      .def("extent", [](const te::Axis& axis) { return te::Expr(axis.extent()); });

  nb::class_<te::Tensor>(module, "Tensor")
      .def_static("placeholder",
                  [](const Exprs& shape, const std::string& dtype, const std::string& name) {
                    return te::placeholder(as_shape(shape), dtype_named(dtype), name);
                  })
      .def_static("compute",
                  [](const Exprs& shape, const nb::callable& element, const std::string& name,
                     const std::vector<std::string>& axis_names) {
                    const auto call = [&](std::vector<te::Axis> axes) {
                      return nb::cast<te::Expr>(element(std::move(axes)));
                    };
                    return te::compute(as_shape(shape), call, name, axis_names);
                  })
      .def("name", &te::Tensor::name)
      .def("dtype",
           [](const te::Tensor& x) { return std::string(info(x.type().dtype).numpy_name); })
      .def("shape",
           [](const te::Tensor& x) { return Exprs(x.type().shape.begin(), x.type().shape.end()); })
      .def("axes",
           [](const te::Tensor& x) {
             const std::optional<te::Definition>& definition = x.node().definition;
             return definition ? std::pair(definition->axes, definition->reduce_axes)
                               : std::pair<std::vector<te::Axis>, std::vector<te::Axis>>();
           })
      .def("at", &te::Tensor::at);
}

te::Memory memory_of(bool is_shared) { return is_shared ? te::Memory::Shared : te::Memory::Local; }

std::vector<std::string> compile_schedule(const te::Schedule& schedule, const Tensors& arguments,
                                          Context& context, const nb::bytes& artifact) {
  wire::Imported model{graph_of(schedule, arguments)};
  const std::string destination = artifact.c_str();
  return Interruption().watch([&](const TenonCancellation* cancellation) {
    return context.use([&](const abi::Context& runtime) {
      return compiler::compile_graph(runtime, std::move(model), destination,
                                     {.cancellation = cancellation})
          .warnings;
    });
  });
}

void bind_schedules(nb::module_& module) {
  nb::class_<te::Stage>(module, "Stage")
      .def("axes",
           [](const te::Stage& stage) { return std::pair(stage.axes(), stage.reduce_axes()); })
      .def("split", &te::Stage::split)
      .def("split_into", &te::Stage::split_into)
      .def("fuse", &te::Stage::fuse)
      .def("reorder", &te::Stage::reorder)
      .def("tile", &te::Stage::tile)
      .def("vectorize", &te::Stage::vectorize)
      .def("unroll", &te::Stage::unroll)
      .def("parallel", &te::Stage::parallel)
      .def("bind", [](const te::Stage& stage, const te::Axis& loop,
                      uint8_t axis) { stage.bind(loop, static_cast<te::ThreadAxis>(axis)); })
      .def("tensorize",
           [](const te::Stage& stage, const te::Axis& loop, const std::string& function,
              const te::Tensor& result,
              const Tensors& inputs) { stage.tensorize(loop, {function, result, inputs}); })
      .def("compute_at", &te::Stage::compute_at)
      .def("compute_inline", &te::Stage::compute_inline);

  nb::class_<te::Schedule>(module, "Schedule")
      .def(nb::init<const Tensors&>())
      .def("stage", &te::Schedule::operator[])
      .def("cache_read",
           [](const te::Schedule& schedule, const te::Tensor& tensor, bool is_shared,
              const Tensors& readers) {
             return schedule.cache_read(tensor, memory_of(is_shared), readers);
           })
      .def("cache_write",
           [](const te::Schedule& schedule, const te::Tensor& tensor, bool is_shared) {
             return schedule.cache_write(tensor, memory_of(is_shared));
           })
      .def("rfactor", &te::Schedule::rfactor)
      .def("lower", [](const te::Schedule& schedule,
                       const Tensors& arguments) { return to_text(graph_of(schedule, arguments)); })
      .def("compile", compile_schedule);
}

// `operands` is the first argument of an `op.` hook. `define` takes a placeholder for each.
nb::object answer_operator(nb::handle operands, const nb::callable& define) {
  const abi::Value given = from_python(operands);
  sdk::OperatorCall call(abi::Value::list({given, abi::Value::list({})}));
  std::vector<std::optional<te::Tensor>> placeholders;
  std::vector<std::pair<te::Tensor, Value>> values;
  for (const Graph graph = wire::decode_graph(given); const Graph::Port& port : graph.outputs()) {
    const size_t position = std::stoul(port.name);
    const Value operand = call.operand(position);
    values.emplace_back(te::placeholder(operand.shape(), operand.dtype(), "input" + port.name),
                        operand);
    placeholders.resize(std::max(placeholders.size(), position + 1));
    placeholders[position] = values.back().first;
  }
  if (values.empty()) fail("an operator that is written as a kernel needs an input");
  const auto schedule =
      nb::cast<te::Schedule>(parking_at_exit([&] { return define(std::move(placeholders)); }));
  return to_python(call.answer(te::call(schedule, values[0].second.graph(), values)).raw());
}

}  // namespace

void bind_tensor_expressions(nb::module_& module) {
  bind_expressions(module);
  bind_schedules(module);
  module.def("answer_operator", answer_operator);
}

}  // namespace tenon::python
