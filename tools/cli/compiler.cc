#include "compiler.h"

#include <nlohmann/json.hpp>

#include "compile_request.h"
#include "context.h"
#include "inputs.h"
#include "tenon/driver/memory_file.h"
#include "tenon/driver/target_status.h"
#include "terminal.h"

namespace tenon::cli {

Json describe_targets(const abi::Context& context) {
  Json list = Json::array();
  for (const driver::TargetStatus& target : driver::target_statuses(context)) {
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
  return driver::describe_model(context, path);
}

NamedArrays load_model_inputs(const abi::Context& context, const Options& options) {
  std::vector<Port> ports = parse_input_ports(describe_model(context, options.file));
  std::erase_if(ports,
                [&](const Port& port) { return options.compile.bindings.contains(port.name); });
  NamedArrays inputs = load_inputs(options.run.inputs, ports);
  for (const NamedArray& input : inputs) {
    if (!options.compile.bindings.contains(input.name)) continue;
    fail("the input '{}' is given by both -i and --bind; keep one", input.name);
  }
  return inputs;
}

abi::Model compile_and_load(const abi::Context& context, const Options& options,
                            const UsedFiles& used, const NamedArrays& samples,
                            std::string& explanation) {
  const driver::MemoryFile artifact;
  const driver::Report report = driver::compile_model(
      context, import_request(options, samples), artifact.path(), compile_options(options, used));
  print_diagnostics(report, options);
  explanation = report.explanation;
  for (const driver::VariantReport& variant : report.variants) {
    if (variant.refusals.empty()) continue;
    print_message(driver::placement_summary(report));
    break;
  }
  return {context, artifact.path(), load_options(options.run)};
}

}  // namespace tenon::cli
