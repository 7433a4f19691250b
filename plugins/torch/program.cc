#include "program.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "tenon/abi/error.h"

namespace tenon::torch {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int64_t kSchemaVersion = 8;
constexpr int64_t kStridedLayout = 7;
constexpr int kMostNestedGraphs = 64;

// A union is an object of one member.
std::pair<std::string, const Json&> chosen(const Json& json) {
  if (!json.is_object() || json.size() != 1) fail("the program has a malformed argument");
  return {json.begin().key(), json.begin().value()};
}

// Those that JSON lacks are texts, such as "-Infinity".
double read_real(const Json& json) {
  return json.is_string() ? std::strtod(json.get_ref<const std::string&>().c_str(), nullptr)
                          : json.get<double>();
}

Formula read_formula(const Json& json) {
  const auto [kind, value] = chosen(json);
  if (kind == "as_float") return {.number = read_real(value)};
  if (kind != "as_expr") {
    const int64_t number = value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>();
    return {.number = number, .hint = number};
  }
  Formula formula = parse_formula(value.at("expr_str").get<std::string>());
  if (const Json hint = value.value("hint", Json()); hint.contains("as_int"))
    formula.hint = hint["as_int"];
  return formula;
}

TensorDef read_tensor(const Json& json) {
  TensorDef tensor = type_with_code(json.at("dtype"));
  if (json.at("layout") != kStridedLayout) tensor.stored_dtype.reset();
  for (const Json& size : json.at("sizes")) tensor.sizes.push_back(read_formula(size));
  for (const Json& stride : json.at("strides")) tensor.strides.push_back(read_formula(stride));
  tensor.strides.resize(tensor.sizes.size());
  tensor.offset = read_formula(json.at("storage_offset"));
  return tensor;
}

// The innermost frame of a traceback that is not PyTorch's own, or else the innermost.
std::string read_source(std::string_view trace) {
  constexpr std::string_view kStart = "File \"";
  constexpr std::string_view kLine = "\", line ";
  std::string found;
  bool is_users = false;
  const auto take = [&](std::string_view end) {
    const std::string_view taken = trace.substr(0, trace.find(end));
    trace.remove_prefix(std::min(trace.size(), taken.size() + end.size()));
    return taken;
  };
  for (take(kStart); !trace.empty(); take(kStart)) {
    const std::string_view file = take(kLine);
    const std::string_view line = take(",");
    take("\n");
    std::string_view code = trace.substr(0, trace.find('\n'));
    code.remove_prefix(std::min(code.size(), code.find_first_not_of(' ')));
    const bool is_torch = file.find("/torch/") != std::string_view::npos || file.starts_with('<');
    if (is_torch && is_users) continue;
    is_users = !is_torch;
    found = fmt::format("{}:{}", file, line);
    if (!code.empty() && !code.starts_with(kStart)) found.append(": ").append(code);
  }
  return found;
}

GraphDef read_graph(const Json& json, int depth);

Argument read_argument(const Json& json, int depth);

Argument read_argument(std::string_view kind, const Json& value, int depth) {
  if (depth > kMostNestedGraphs) fail("the program nests more than {} deep", kMostNestedGraphs);
  if (kind == "as_none") return {};
  if (kind == "as_tensor") return {Kind::Tensor, value.at("name")};
  if (kind == "as_name") return {Kind::Symbolic, value};
  if (kind == "as_float") return {Kind::Number, {}, read_real(value)};
  if (kind == "as_bool") return {Kind::Bool, {}, int64_t{value.get<bool>()}};
  if (kind == "as_string" || kind == "as_operator") return {Kind::Text, value};
  if (kind == "as_device") return {Kind::Text, value.at("type")};
  if (kind == "as_complex") {
    return {.kind = Kind::Complex,
            .items = {{Kind::Number, {}, read_real(value.at("real"))},
                      {Kind::Number, {}, read_real(value.at("imag"))}}};
  }
  if (kind == "as_graph") {
    return {.kind = Kind::Graph,
            .graph = std::make_shared<GraphDef>(read_graph(value.at("graph"), depth + 1))};
  }
  if (value.is_number_integer()) return {Kind::Number, {}, value.get<int64_t>()};
  if (value.is_array()) {
    Argument list{Kind::List};
    for (const Json& item : value)
      list.items.push_back(read_argument(kind.substr(0, kind.size() - 1), item, depth + 1));
    return list;
  }
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor")
    return read_argument(value, depth + 1);
  return {Kind::Other, std::string(kind)};
}

Argument read_argument(const Json& json, int depth) {
  const auto [kind, value] = chosen(json);
  return read_argument(kind, value, depth);
}

std::vector<Argument> read_flattened(const Json& json, int depth) {
  std::vector<Argument> arguments;
  for (const Json& each : json) {
    Argument argument = read_argument(each, depth);
    if (argument.kind != Kind::List) arguments.push_back(argument);
    arguments.insert(arguments.end(), argument.items.begin(), argument.items.end());
  }
  return arguments;
}

NodeDef read_node(const Json& json, int depth) {
  constexpr std::string_view kPrefix = "torch.ops.";
  NodeDef node{.target = json.at("target")};
  if (node.target.starts_with(kPrefix)) node.target.erase(0, kPrefix.size());
  for (const Json& input : json.at("inputs"))
    node.arguments.emplace_back(input.at("name"), read_argument(input.at("arg"), depth));
  node.results = read_flattened(json.at("outputs"), depth);
  if (const Json name = json.value("name", Json()); name.is_string()) {
    node.name = name;
  } else {
    node.name = node.results.empty() ? node.target : node.results[0].text;
  }
  node.source = read_source(json.at("metadata").value("stack_trace", ""));
  return node;
}

GraphDef read_graph(const Json& json, int depth) {
  GraphDef graph{read_flattened(json.at("inputs"), depth),
                 read_flattened(json.at("outputs"), depth)};
  for (const Json& node : json.at("nodes")) graph.nodes.push_back(read_node(node, depth));
  for (const auto& [name, tensor] : json.at("tensor_values").items())
    graph.tensors[name] = read_tensor(tensor);
  for (const auto& [table, dtype] : {std::pair("sym_int_values", DType::I64),
                                     {"sym_bool_values", DType::Bool},
                                     {"sym_float_values", DType::F64}}) {
    if (!json.contains(table)) continue;
    for (const auto& [name, number] : json[table].items())
      graph.numbers[name] = {read_formula(number), dtype};
  }
  return graph;
}

class SignatureReader {
 public:
  SignatureReader(const Archive& archive, Program& program) : archive_(archive), program_(program) {
    add_payloads("data/weights/", "model_weights_config.json");
    add_payloads("data/constants/", "model_constants_config.json");
  }

  void add_input(const Json& json) {
    const auto [kind, spec] = chosen(json);
    if (kind == "constant_input" || kind == "token") return;
    if (kind == "user_input") {
      const Argument input = read_argument(spec.at("arg"), 0);
      if (input.kind == Kind::Tensor || input.kind == Kind::Symbolic)
        program_.inputs.push_back(input);
      return;
    }
    const std::string name = spec.at(kind + "_name");
    const auto stored = payloads_.find(name);
    if (stored == payloads_.end()) fail("the archive lacks the weight '{}'; save it again", name);
    if (stored->second.member.empty()) {
      fail(
          "'{}' is stored as a pickle, which Tenon never loads; make it a plain tensor, such as "
          "with torch.nn.utils.parametrize, and export again",
          name);
    }
    const std::string input = spec.at("arg").at("name");
    program_.weights[input] = stored->second;
    inputs_by_weight_[name] = input;
  }

  void add_output(const Json& json) {
    constexpr std::string_view kMutation = "_mutation";
    const auto [kind, spec] = chosen(json);
    if (kind == "token") return;
    if (kind.ends_with(kMutation)) {
      const std::string name = spec.at(kind.substr(0, kind.size() - kMutation.size()) + "_name");
      const bool is_weight = kind != "user_input_mutation" && inputs_by_weight_.contains(name);
      program_.mutations.emplace_back(is_weight ? inputs_by_weight_[name] : name,
                                      spec.at("arg").at("name"));
      return;
    }
    const Argument output = kind == "user_output" ? read_argument(spec.at("arg"), 0)
                                                  : read_argument("as_tensor", spec.at("arg"), 0);
    if (output.kind != Kind::Tensor && output.kind != Kind::Symbolic) return;
    std::string name = output.text;
    for (int use = 2; !output_names_.insert(name).second; ++use)
      name = fmt::format("{}#{}", output.text, use);
    program_.outputs.emplace_back(name, output);
  }

 private:
  void add_payloads(const std::string& folder, const std::string& index) {
    const Json config = Json::parse(archive_.text(folder + index)).at("config");
    for (const auto& [name, payload] : config.items()) {
      WeightDef& weight = payloads_[name] = {name};
      if (payload.at("use_pickle").get<bool>()) continue;
      weight.member = folder + payload.at("path_name").get<std::string>();
      weight.stored = read_tensor(payload.at("tensor_meta"));
    }
  }

  const Archive& archive_;
  Program& program_;
  std::map<std::string, WeightDef> payloads_;
  std::map<std::string, std::string> inputs_by_weight_;
  std::set<std::string> output_names_;
};

Program read_checked(const Archive& archive) {
  if (archive.has("byteorder") && archive.text("byteorder") != "little")
    fail("the archive is from a big-endian machine; load and save it on this one");
  const Json json = Json::parse(archive.text("models/model.json"));
  if (const int64_t major = json.at("schema_version").at("major"); major != kSchemaVersion) {
    fail(
        "the program has schema version {}, and Tenon reads {}; export it with PyTorch 2.9 to 2.16",
        major, kSchemaVersion);
  }
  const Json& module = json.at("graph_module");
  Program program{read_graph(module.at("graph"), 0)};
  SignatureReader signature(archive, program);
  for (const Json& spec : module.at("signature").at("input_specs")) signature.add_input(spec);
  for (const Json& spec : module.at("signature").at("output_specs")) signature.add_output(spec);
  for (const auto& [name, range] : json.at("range_constraints").items()) {
    const auto end = [&, &range = range](const char* key, int64_t otherwise) {
      return range.at(key).is_number_integer() ? range[key].get<int64_t>() : otherwise;
    };
    using Limits = std::numeric_limits<int64_t>;
    program.ranges[name] = {end("min_val", Limits::min()), end("max_val", Limits::max())};
  }
  program.guards = json.value("guards_code", std::vector<std::string>());
  program.torch_version = json.value("torch_version", "");
  return program;
}

}  // namespace

DType TensorDef::dtype() const {
  if (stored_dtype) return *stored_dtype;
  fail("only dense tensors of bools, integers, and floats of 16 to 64 bits are supported");
}

const TensorDef& GraphDef::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail("the program does not declare the tensor '{}'", name);
  return found->second;
}

const NumberDef& GraphDef::number(const std::string& name) const {
  const auto found = numbers.find(name);
  if (found == numbers.end()) fail("the program does not declare the number '{}'", name);
  return found->second;
}

TensorDef type_with_code(int64_t code) {
  switch (code) {
    case 1: return {DType::U8};
    case 2: return {DType::I8};
    case 3: return {DType::I16};
    case 4: return {DType::I32};
    case 5: return {DType::I64};
    case 6: return {DType::F16};
    case 7: return {DType::F32};
    case 8: return {DType::F64};
    case 9: return {DType::F16, true};
    case 10: return {DType::F32, true};
    case 11: return {DType::F64, true};
    case 12: return {DType::Bool};
    case 13: return {DType::BF16};
    case 28: return {DType::U16};
    case 34: return {DType::U32};
    case 35: return {DType::U64};
    default: return {};
  }
}

Program read_program(const Archive& archive) {
  try {
    return read_checked(archive);
  } catch (const Json::exception& error) {
    fail("the program is malformed ({}); write it again with torch.export.save", error.what());
  }
}

}  // namespace tenon::torch
