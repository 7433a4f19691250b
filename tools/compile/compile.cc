#include "tenon/compile/compile.h"

#include <malloc.h>

#include "tenon/compile/compiler.h"
#include "tenon/driver/import.h"
#include "tenon/sdk/frontend/gradient.h"

namespace tenon::compiler {
namespace {

// glibc would keep what a compile frees, which is twice the weights, for as long as the process
// runs.
struct ReturnedMemory {
  ~ReturnedMemory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }
};

}  // namespace

std::string describe_model(const abi::Context& context, const std::string& path) {
  return std::string(
      call_importer(Environment(context), {.path = path, .describe = true}).as_bytes());
}

wire::Imported import_model(const abi::Context& context, const wire::ImportRequest& request) {
  return wire::decode_imported(call_importer(Environment(context), request));
}

void differentiate(wire::Imported& model, const Differentiation& wanted) {
  std::vector<std::string> kept;
  for (const wire::State::Tensor& state : model.state.tensors) kept.push_back(state.output);
  if (!model.forms.empty())
    fail("a gradient needs a model whose inputs and outputs are all plain tensors");
  model.graph = frontend::gradient(model.graph, wanted.of, wanted.wrt, kept);
}

void check_targets(const abi::Context& context, const CompileOptions& options) {
  Compiler(context, options).resolve_variants();
}

Summary compile_model(const abi::Context& context, const wire::ImportRequest& request,
                      const std::string& artifact, const CompileOptions& options) {
  const ReturnedMemory afterwards;
  Compiler compiler(context, options);
  wire::ImportRequest own = request;
  if (options.gradient) own.variables = options.gradient->wrt;
  return compiler.compile({std::move(own), compiler.resolve_variants(), artifact});
}

Summary compile_graph(const abi::Context& context, wire::Imported model,
                      const std::string& artifact, const CompileOptions& options) {
  const ReturnedMemory afterwards;
  Compiler compiler(context, options);
  return compiler.compile({std::move(model), compiler.resolve_variants(), artifact});
}

}  // namespace tenon::compiler
