#include "arrays.h"
#include "bindings.h"
#include "interpreter.h"

NB_MODULE(_native, module) {
  using namespace tenon::python;
  // A daemon thread keeps its models past the interpreter's end, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = TENON_VERSION;
  stop_work_at_exit();
  import_numpy();
  bind_errors();
  bind_context(module);
  bind_device_array(module);
  bind_runner(module);
  bind_files(module);
  module.attr("HAS_COMPILER") = TENON_COMPILER != 0;
#if TENON_COMPILER
  bind_context_functions(module);
  bind_launcher(module);
  bind_compiler(module);
  bind_tensor_expressions(module);
  bind_graph(module);
  bind_quantizer(module);
#endif
}
