#include "loaded_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "compiler.h"
#include "context.h"
#include "files.h"
#include "inputs.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

NamedArrays make_up_inputs_of(const std::vector<Port>& ports, const Json& shapes) {
  NamedArrays inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    inputs.push_back(
        {ports[i].name, make_up_input(find_dtype(ports[i].dtype).value(), shapes.at(i), i)});
  }
  return inputs;
}

void announce_variant(const Json& program) {
  if (program.at("variant_count") == 1) return;
  for (const Json& skipped : program.at("skipped")) {
    print_message(fmt::format("Skipped variant {}: {}", skipped.at("variant").get<int64_t>(),
                              skipped.at("reason").get<std::string>()));
  }
  std::vector<std::string> targets;
  for (const Json& target : program.at("targets")) targets.push_back(target.at("name"));
  print_message(fmt::format("Using variant {} ({})", program.at("variant").get<int64_t>(),
                            fmt::join(targets, ", ")));
}

}  // namespace

LoadedModel::LoadedModel(const Options& options, AbsentInputs absent)
    : context(open_context(options)) {
  UsedFiles used = used_files(options, context);
  add_output(used, options.output.value_or(""), "file of outputs");
  const bool compiled = is_artifact(options.file);
  if (compiled && !options.compile.first_given.empty()) {
    fail("'{}' is compiled already, so {} cannot apply; pass the model instead, or drop the option",
         options.file, options.compile.first_given);
  }
  const bool make_up = options.run.inputs.empty() && absent == AbsentInputs::MakeUp;
  if (!compiled && !make_up) inputs = load_model_inputs(context, options);
  model = compiled ? serve::Model(context, options.file, load_options(options.run))
                   : compile_and_load(context, options, used, inputs, explanation);
  description = model->describe();
  const Json program = parse_json(description);
  announce_variant(program);

  const std::vector<Port> ports = parse_ports(program.at("inputs"));
  if (make_up) {
    inputs = make_up_inputs_of(ports, program.at("input_shapes"));
  } else if (compiled) {
    inputs = load_inputs(options.run.inputs, ports);
  } else {
    // An input that decides a shape has become a constant.
    std::set<std::string_view> names;
    for (const Port& port : ports) names.insert(port.name);
    std::erase_if(inputs, [&](const NamedArray& input) { return !names.contains(input.name); });
  }
}

serve::Buffers LoadedModel::make_buffers(serve::Session& session) const {
  serve::Arrays arrays;
  for (const auto& [name, array] : inputs) {
    const std::span<std::byte> bytes = array.bytes();
    arrays.push_back({name, array.dtype(), array.shape(),
                      abi::Value::bytes(bytes.data(), bytes.size(), array.owner())});
  }
  return session.make_buffers(arrays);
}

}  // namespace tenon::cli
