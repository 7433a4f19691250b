#include "design.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "tenon/ir/evaluate.h"
#include "tenon/sdk/printer/c_model.h"

namespace tenon::hls {

// The files of the folder `testbench`, by name. One named *.in is a pattern over the fields below.
std::map<std::string, std::string> testbench_files();

namespace {

// A pointer that the top function takes, to the board's memory.
struct Argument {
  std::string name;
  DType dtype = DType::F32;
  int64_t elements = 0;
  // As tenon_testbench.h names it.
  std::string role;
  // What it starts as, or for an output what it must end as.
  std::string contents;
};

std::string bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

// Each at its largest. Integers are 0, since they may be indices.
std::vector<Tensor> sample_inputs(const Graph& graph) {
  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): an export is repeatable.
  std::vector<Tensor> inputs;
  for (const Graph::Port& port : graph.inputs()) {
    const TensorType& type = graph[port.node].type;
    Ints shape;
    for (const Dim& size : type.shape) shape.push_back(size.bounds().max);
    std::vector<Scalar> values(element_count(to_dims(shape)).constant(), int64_t{0});
    for (Scalar& value : values) {
      if (is_float(type.dtype)) value = static_cast<double>(random()) * 0x1p-32;
    }
    inputs.push_back(Tensor::of(type.dtype, shape, values));
  }
  return inputs;
}

// Adds to `pointers` the statements that find each weight in its type's pool.
std::vector<Argument> list_arguments(const Graph& graph, const sdk::c::Model& model,
                                     std::string& pointers) {
  const std::vector<Tensor> inputs = sample_inputs(graph);
  const std::vector<Tensor> outputs = evaluate(graph, inputs);
  std::vector<Argument> arguments;
  for (const auto& port : model.ports) {
    arguments.push_back({port.identifier, port.type.dtype,
                         element_count(port.type.shape).bounds().max,
                         port.is_input ? "Input" : "Output",
                         bytes_of((port.is_input ? inputs : outputs)[port.index])});
  }
  std::map<DType, Argument> pools;
  for (const auto& [name, elements] : model.weights) {
    const DType dtype = elements.dtype();
    const Argument empty{fmt::format("weights_{}", info(dtype).name), dtype, 0, "Input", ""};
    Argument& pool = pools.try_emplace(dtype, empty).first->second;
    pointers += fmt::format("  GLOBAL const {}* {} = {} + {};\n", sdk::c::type_name(dtype), name,
                            pool.name, pool.elements);
    pool.elements += elements.size();
    pool.contents += bytes_of(elements);
  }
  for (auto& [dtype, pool] : pools) arguments.push_back(std::move(pool));
  for (const auto& [name, dtype, elements] : model.workspaces)
    arguments.push_back({name, dtype, elements, "Workspace", ""});
  arguments.push_back({"status", DType::U32, 1, "Output", std::string(sizeof(uint32_t), '\0')});
  return arguments;
}

// Both go into a Tcl script.
std::pair<std::string, int64_t> part_and_clock(const wire::Target& target) {
  const auto part = target.get<std::string>("part");
  const auto is_plain = [](unsigned char c) {
    return c <= '~' && (std::isalnum(c) != 0 || c == '-');
  };
  if (part.empty() || !std::ranges::all_of(part, is_plain))
    fail("the part '{}' must be letters, digits and -, as in xc7z020clg400-1", part);
  const auto megahertz = target.get<int64_t>("megahertz");
  if (megahertz < 1) fail("megahertz must be at least 1, not {}", megahertz);
  return {part, megahertz};
}

}  // namespace

std::map<std::string, std::string> write_design(const wire::Target& target, const Graph& graph,
                                                const sdk::c::Kernels& kernels,
                                                const Sources& sources) {
  const std::string prefix = sdk::c::prefix_of(target);
  const auto [part, megahertz] = part_and_clock(target);
  const sdk::c::Model model = sdk::c::lay_out_model(graph, kernels, "");
  std::map<std::string, std::string> files;
  std::vector<std::string> parameters;
  std::vector<std::string> passed;
  std::string directives;
  std::string table;
  std::string body = "  uint32_t fault = 0;\n";
  for (Argument& each : list_arguments(graph, model, body)) {
    const int64_t depth = std::max<int64_t>(each.elements, 1);
    const std::string type = (each.role == "Input" ? "const " : "") + sdk::c::type_name(each.dtype);
    const std::string file = fmt::format("{}_{}.bin", prefix, each.name);
    directives +=
        fmt::format("#pragma HLS INTERFACE m_axi port={} offset=slave bundle=gmem_{}_{} depth={}\n",
                    each.name, each.role, info(each.dtype).name, depth);
    table += fmt::format("    {{\"{}\", Role::{}, \"{}\", {}}},\n", file, each.role,
                         info(each.dtype).name, depth * size_of(each.dtype));
    passed.push_back(fmt::format("({}*)buffers[{}].data()", type, parameters.size()));
    parameters.push_back(fmt::format("GLOBAL {}* restrict {}", type, each.name));
    if (each.role != "Workspace") files[file] = std::move(each.contents);
  }
  std::string dims;
  for (const auto& [name, symbol] : model.sizes) {
    parameters.push_back("int32_t " + name);
    directives += fmt::format("#pragma HLS INTERFACE s_axilite port={}\n", name);
    body += fmt::format("  if ({0} < {1} || {0} > {2}) {{ *status = 2; return; }}\n", name,
                        symbol.range.min, symbol.range.max);
    dims += passed.emplace_back(std::to_string(symbol.range.max)) + ", ";
  }
  body += model.calls + "  *status = fault;\n";

  for (const auto& [name, text] : testbench_files()) {
    if (!name.ends_with(".in")) {
      files[name] = text;
      continue;
    }
    using fmt::arg;
    files[prefix + name.substr(strlen("PREFIX"), name.size() - strlen("PREFIX.in"))] = fmt::format(
        fmt::runtime(text), arg("prefix", prefix), arg("part", part), arg("megahertz", megahertz),
        arg("vitis", sources.vitis), arg("opencl", sources.opencl), arg("directives", directives),
        arg("parameters", fmt::to_string(fmt::join(parameters, ",\n    "))), arg("body", body),
        arg("passed", fmt::to_string(fmt::join(passed, ",\n      "))), arg("table", table),
        arg("dims", dims));
  }
  return files;
}

}  // namespace tenon::hls
