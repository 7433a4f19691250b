// Calling a context's functions from Python, and Python's from a context.
#include <nanobind/stl/string.h>

#include "context.h"
#include "tenon/abi/cancellation.h"
#include "values.h"

namespace tenon::python {
namespace {

nb::object call_function(Context& context, const std::string& name, const nb::tuple& arguments) {
  std::vector<abi::Value> values;
  for (const nb::handle argument : arguments) values.push_back(from_python(argument));
  const abi::Value result = context.use(
      [&](const abi::Context& runtime) { return runtime.call(name, std::move(values)); });
  return to_python(result.raw());
}

}  // namespace

void Context::register_function(const std::string& name, nb::callable function) {
  context_.register_function(name, forward,
                             &functions_.emplace_back(Function{this, std::move(function)}));
}

TenonStatus Context::forward(void* closure, const TenonValue* arguments, size_t count,
                             TenonResult* result) {
  const Function& function = *static_cast<const Function*>(closure);
  return abi::guard(result, [&] {
    const WithGil gil;
    try {
      const nb::tuple values(parking_at_exit(
          [&] { return to_python({TENON_VALUE_LIST, count, {.items = arguments}}); }));
      const auto call = [&] { return PyObject_CallObject(function.callable.ptr(), values.ptr()); };
      // Python code meets signals by itself.
      const nb::object answer =
          nb::steal(cancellable(nullptr, [&] { return parking_at_exit(call); }));
      if (!answer.is_valid()) throw nb::python_error();
      abi::set_result(result, from_python(answer));
    } catch (const nb::python_error& error) {
      function.context->raised_ = nb::borrow(error.value());
      fail("{}", error.what());
    }
  });
}

void bind_context_functions(nb::module_& module) {
  nb::borrow<nb::class_<Context>>(module.attr("Context"))
      .def("call", call_function)
      .def("register", &Context::register_function);
}

}  // namespace tenon::python
