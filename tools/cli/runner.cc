#include "runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler.h"
#include "context.h"
#include "files.h"
#include "inputs.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

std::vector<TenonNamedTensor> views_of(const NamedArrays& arrays) {
  std::vector<TenonNamedTensor> views;
  for (const auto& [name, array] : arrays) {
    const DLTensor tensor{.data = array.bytes().data(),
                          .device = {kDLCPU, 0},
                          .ndim = static_cast<int>(array.shape().size()),
                          .dtype = info(array.dtype()).dlpack,
                          .shape = const_cast<int64_t*>(array.shape().data())};
    views.push_back({name.data(), name.size(), tensor});
  }
  return views;
}

NamedArrays allocate(abi::Session::Tensors tensors) {
  NamedArrays arrays;
  for (const TenonNamedTensor& named : tensors) {
    const DLTensor& tensor = named.tensor;
    std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
    std::ranges::replace(shape, -1, 0);
    arrays.push_back({std::string(abi::name_of(named)), {find_dtype(tensor.dtype).value(), shape}});
  }
  return arrays;
}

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

Runner::Runner(const Options& options, AbsentInputs absent) : context_(open_context(options)) {
  UsedFiles used = used_files(options, context_);
  add_output(used, options.output.value_or(""), "file of outputs");
  const bool compiled = is_artifact(options.file);
  if (compiled && !options.compile.first_given.empty()) {
    fail("'{}' is compiled already, so {} cannot apply; pass the model instead, or drop the option",
         options.file, options.compile.first_given);
  }
  const bool make_up = options.run.inputs.empty() && absent == AbsentInputs::MakeUp;
  if (!compiled && !make_up) inputs_ = load_model_inputs(context_, options);
  const abi::Model model = compiled
                               ? abi::Model(context_, options.file, load_options(options.run))
                               : compile_and_load(context_, options, used, inputs_, explanation_);
  description_ = model.describe();
  const Json program = parse_json(description_);
  announce_variant(program);

  const std::vector<Port> ports = parse_ports(program.at("inputs"));
  if (make_up) {
    inputs_ = make_up_inputs_of(ports, program.at("input_shapes"));
  } else if (compiled) {
    inputs_ = load_inputs(options.run.inputs, ports);
  } else {
    // An input that decides a shape has become a constant.
    std::set<std::string_view> names;
    for (const Port& port : ports) names.insert(port.name);
    std::erase_if(inputs_, [&](const NamedArray& input) { return !names.contains(input.name); });
  }

  session_.emplace(model);
  input_views_ = views_of(inputs_);
  const abi::Session::Tensors wanted = session_->output_shapes(input_views_);
  outputs_ = allocate(wanted);
  output_views_.assign(wanted.begin(), wanted.end());
  for (size_t i = 0; i < outputs_.size(); ++i)
    output_views_[i].tensor.data = outputs_[i].array.bytes().data();
}

void Runner::run() {
  const auto make_room = [this](size_t output, const DLTensor& result) {
    Array& array = outputs_[output].array;
    const std::vector<int64_t> shape(result.shape, result.shape + result.ndim);
    if (array.shape() != shape) array = {array.dtype(), shape};
    return array.bytes().data();
  };
  with_empty_caches().run(input_views_, output_views_, nullptr, make_room);
}

NamedArrays Runner::results() {
  NamedArrays arrays;
  for (const TenonNamedTensor& result : session_->result_shapes()) {
    const auto& [name, room] = outputs_[arrays.size()];
    arrays.push_back(
        {name, room.prefix({result.tensor.shape, result.tensor.shape + result.tensor.ndim})});
  }
  return arrays;
}

}  // namespace tenon::cli
