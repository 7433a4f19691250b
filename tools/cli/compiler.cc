#include "compiler.h"

#include <nlohmann/json.hpp>

#include "compile_request.h"
#include "context.h"
#include "inputs.h"
#include "tenon/compile/target_status.h"
#include "tenon/support/memory_file.h"
#include "terminal.h"

namespace tenon::cli {

Json describe_targets(const abi::Context& context) {
  Json list = Json::array();
  for (const compiler::TargetStatus& target : compiler::target_statuses(context)) {
    list.push_back({{"name", target.name},
                    {"kind", target.kind},
                    {"plugin", target.plugin},
                    {"can_compile", target.can_compile},
                    {"can_run", target.can_run},
                    {"device", target.device},
                    {"reason", target.reason}});
  }
  return list;
}

std::string describe_model(const abi::Context& context, const std::string& path) {
  return compiler::describe_model(context, path);
}

NamedArrays load_model_inputs(const abi::Context& context, const Options& options) {
  std::vector<Port> ports = parse_input_ports(describe_model(context, options.file));
  for (Port& port : ports) port.is_loose |= options.compile.bindings.contains(port.name);
  NamedArrays inputs = load_inputs(options.run.inputs, ports);
  for (const NamedArray& input : inputs) {
    if (!options.compile.bindings.contains(input.name)) continue;
    fail("the input '{}' is given by both -i and --bind; keep one", input.name);
  }
  return inputs;
}

serve::Model compile_and_load(const abi::Context& context, const Options& options,
                              const UsedFiles& used, const NamedArrays& samples,
                              std::string& explanation) {
  const MemoryFile artifact;
  const compiler::Summary summary = compiler::compile_model(
      context, import_request(options, samples), artifact.path(), compile_options(options, used));
  print_diagnostics(summary, options);
  explanation = summary.explanation;
  for (const compiler::VariantSummary& variant : summary.variants) {
    if (variant.refusals.empty()) continue;
    print_message(compiler::placement_summary(summary));
    break;
  }
  return {context, artifact.path(), load_options(options.run)};
}

}  // namespace tenon::cli
