// The runtime's context, with functions that are written in Python.
#pragma once

#include <deque>
#include <string>

#include "interpreter.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::python {

class Context {
 public:
  // `options` are those of tenon_context_create.
  explicit Context(const std::string& options) : context_(options) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const abi::Context& get() const { return context_; }

  void register_function(const std::string& name, nb::callable function);

  // Runs `body(get())` without the interpreter's lock. If it fails because a Python function raised
  // an exception, which crosses C only as a message, that exception is raised again.
  template <typename Body>
  auto use(const Body& body) {
    raised_.reset();
    try {
      const WithoutGil released;
      return body(context_);
    } catch (const Error&) {
      if (!raised_.is_valid()) throw;
      const nb::object raised = std::move(raised_);
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
      throw nb::python_error();
    }
  }

 private:
  struct Function {
    Context* context;
    nb::callable callable;
  };

  static TenonStatus forward(void* closure, const TenonValue* arguments, size_t count,
                             TenonResult* result);

  std::deque<Function> functions_;
  abi::Context context_;
  nb::object raised_;
};

}  // namespace tenon::python
