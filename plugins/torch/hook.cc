// The plugin's entry points.
#include "description.h"
#include "importer.h"
#include "tenon/abi/cancellation.h"

namespace tenon::torch {
namespace {

abi::Value answer(const abi::Value& arguments) {
  const wire::ImportRequest request = wire::decode_import_request(arguments[0]);
  const Archive archive(request.path);
  const Program program = read_program(archive);
  const PluginOperators foreign(arguments.size() > 1 ? arguments[1] : abi::Value::list({}));
  return cancellable(request.cancellation, [&] {
    return request.describe ? abi::Value::text(describe(program, foreign))
                            : wire::encode(import_program(archive, program, request, foreign));
  });
}

}  // namespace
}  // namespace tenon::torch

TENON_HOOK(torch_import) { return tenon::torch::answer(arguments); }

// The names of the operators that need no decomposition.
TENON_HOOK(torch_operators) {
  std::vector<tenon::abi::Value> names;
  for (const std::string& name : tenon::torch::operator_names())
    names.push_back(tenon::abi::Value::text(name));
  return tenon::abi::Value::list(std::move(names));
}
