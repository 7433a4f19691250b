#include "errors.h"

#include "bindings.h"

namespace tenon::python {
namespace {

const char* class_name(const Error& error) {
  if (dynamic_cast<const InputError*>(&error) != nullptr) return "InputError";
  switch (error.status()) {
    case TENON_UNAVAILABLE: return "UnavailableError";
    case TENON_BUG: return "InternalError";
    default: return "Error";
  }
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::module_ errors = nb::module_::import_("tenon._errors");
    const nb::object message = errors.attr("reword")(nb::bytes(error.what()));
    PyErr_SetObject(nb::getattr(errors, class_name(error)).ptr(), message.ptr());
  }
}

}  // namespace

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace tenon::python
