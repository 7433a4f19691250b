#include "tenon/ir/wire.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "tenon/ir/lexer.h"
#include "tenon/ir/text.h"
#include "tenon/ir/wire_json.h"

namespace tenon::wire {
namespace {

using Role = Program::Buffer::Role;

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> kRoles{"input", "output", "constant", "temporary"};

Json to_json(const Shape& dims) {
  Json json = Json::array();
  for (const Dim& dim : dims) json.push_back(to_string(dim));
  return json;
}

Shape parse_dims(const Json::array_t& array, const std::vector<Symbol>& symbols) {
  Shape dims;
  for (const Json& item : array) dims.push_back(parse_dim(string(item), symbols));
  return dims;
}

abi::Value bytes_of(const std::vector<Tensor>& tensors) {
  std::vector<abi::Value> list;
  for (const Tensor& tensor : tensors) {
    list.push_back(abi::Value::bytes(tensor.bytes().data(), tensor.bytes().size(), tensor.owner()));
  }
  return abi::Value::list(std::move(list));
}

Tensor tensor_over(const abi::Value& value, const TensorType& type) {
  const std::string_view bytes = value.as_bytes();
  if (type.bytes() != std::ssize(bytes)) {
    fail("a tensor of type {} cannot have {} bytes", to_string(type), bytes.size());
  }
  const auto is_flag = [](char byte) { return byte == 0 || byte == 1; };
  if (type.dtype == DType::Bool && !std::ranges::all_of(bytes, is_flag)) {
    // As in C and NumPy, any byte but zero is true.
    return Tensor::make(type.dtype, to_ints(type.shape), [&](void* memory) {
      std::ranges::transform(bytes, static_cast<bool*>(memory),
                             [](char byte) { return byte != 0; });
    });
  }
  const void* data = value.raw().as.bytes;
  if (reinterpret_cast<uintptr_t>(data) % size_of(type.dtype) != 0) {
    return text::tensor_of_bytes(type.dtype, to_ints(type.shape), bytes);
  }
  return {type.dtype, to_ints(type.shape), data, value.owner()};
}

// Appends the tensor to those whose bytes cross beside the JSON.
Json refer_to(const Tensor& tensor, std::vector<Tensor>& tensors) {
  Json json;
  json["dtype"] = info(tensor.dtype()).name;
  json["shape"] = tensor.shape();
  json["data"] = tensors.size();
  tensors.push_back(tensor);
  return json;
}

Tensor referred_tensor(const Json& json, const abi::Value& list) {
  const std::optional<DType> dtype = find_dtype(string(json.at("dtype")));
  if (!dtype) fail("there is no element type '{}'", string(json.at("dtype")));
  return tensor_over(list[integer<size_t>(json.at("data"))],
                     {*dtype, to_dims(integers<int64_t>(json.at("shape")))});
}

abi::Value encode_pairs(const auto& pairs) {
  std::vector<abi::Value> list;
  for (const auto& [name, contents] : pairs) {
    list.push_back(abi::Value::list({abi::Value::text(name), abi::Value::text(contents)}));
  }
  return abi::Value::list(std::move(list));
}

// The list may be left out.
void decode_pairs(const abi::Value& answer, size_t position, auto& pairs) {
  if (position >= answer.size()) return;
  const abi::Value list = answer[position];
  for (size_t i = 0; i < list.size(); ++i) {
    pairs.insert(pairs.end(),
                 {std::string(list[i][0].as_bytes()), std::string(list[i][1].as_bytes())});
  }
}

Json to_json(const Program::Launch& step) {
  Json json;
  json["entry"] = step.entry;
  for (const Program::Argument& argument : step.arguments) {
    Json& item = json["arguments"].emplace_back();
    item["buffer"] = argument.buffer;
    item["written"] = argument.written;
  }
  json["scalars"] = to_json(step.scalars);
  json["grid"] = to_json(step.grid);
  json["scratch_bytes"] = step.scratch_bytes;
  json["label"] = utf8(step.label);
  json["origin"] = utf8(step.origin);
  json["flops"] = to_string(step.flops);
  for (const Program::Operation& operation : step.operations) {
    Json& item = json["operations"].emplace_back();
    item["op"] = utf8(operation.op);
    item["origin"] = utf8(operation.origin);
    item["type"] = utf8(operation.type);
  }
  for (const auto& [value, most, what] : step.limits)
    json["limits"].push_back({{"value", to_string(value)}, {"most", most}, {"what", utf8(what)}});
  return json;
}

Program::Buffer decode_buffer(const Json& json, const Program& program,
                              const std::vector<Symbol>& symbols) {
  const auto* role = std::ranges::find(kRoles, string(json.at("role")));
  if (role == kRoles.end()) fail("a buffer cannot have the role '{}'", string(json.at("role")));
  Program::Buffer buffer{static_cast<Role>(role - kRoles.begin()),
                         json.contains("index") ? integer<size_t>(json.at("index")) : 0,
                         parse_dim(string(json.at("bytes")), symbols)};
  if (json.contains("starts_as")) buffer.starts_as = integer<size_t>(json.at("starts_as"));
  if (provably_less(buffer.bytes, 0)) fail("a buffer has {} bytes", to_string(buffer.bytes));
  if (buffer.role != Role::Constant) return buffer;
  if (buffer.index >= program.constants.size()) fail("there is no constant {}", buffer.index);
  if (!provably_at_most(buffer.bytes, std::ssize(program.constants[buffer.index].bytes()))) {
    fail("constant {} is smaller than its buffer of {} bytes", buffer.index,
         to_string(buffer.bytes));
  }
  return buffer;
}

Program::Launch decode_step(const Json& json, const Program& program,
                            const std::vector<Symbol>& symbols) {
  Program::Launch step{.entry = integer<uint32_t>(json.at("entry"))};
  for (const Json& item : items(json, "arguments")) {
    const Program::Argument argument{integer<size_t>(item.at("buffer")),
                                     item.value("written", false)};
    if (argument.buffer >= program.buffers.size()) fail("there is no buffer {}", argument.buffer);
    const Role role = program.buffers[argument.buffer].role;
    if (argument.written && (role == Role::Input || role == Role::Constant)) {
      fail("a step writes buffer {}, which may only be read", argument.buffer);
    }
    step.arguments.push_back(argument);
  }
  step.scalars = parse_dims(items(json, "scalars"), symbols);
  step.grid = parse_dims(items(json, "grid"), symbols);
  if (step.grid.size() > 3) fail("a grid has {} sizes, and the limit is 3", step.grid.size());
  if (json.contains("scratch_bytes")) {
    step.scratch_bytes = integer<int64_t>(json.at("scratch_bytes"));
    if (step.scratch_bytes < 0) fail("a step has {} bytes of scratch", step.scratch_bytes);
  }
  step.label = json.value("label", "");
  step.origin = json.value("origin", "");
  step.flops = parse_dim(json.value("flops", "0"), symbols);
  for (const Json& item : items(json, "operations")) {
    step.operations.push_back(
        {item.value("op", ""), item.value("origin", ""), item.value("type", "")});
  }
  for (const Json& item : items(json, "limits")) {
    step.limits.push_back({parse_dim(string(item.at("value")), symbols),
                           integer<int64_t>(item.at("most")), item.value("what", "")});
  }
  return step;
}

NodeId parse_node_id(const std::string& key) {
  NodeId id = 0;
  const char* end = key.data() + key.size();
  const auto [last, error] = std::from_chars(key.data(), end, id);
  if (error != std::errc() || last != end) fail("'{}' is not a node's id", key);
  return id;
}

Json to_json(const Target::Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute)) return *flag;
  if (const auto* number = std::get_if<int64_t>(&attribute)) return *number;
  if (const auto* text = std::get_if<std::string>(&attribute)) return utf8(*text);
  return utf8(std::get<std::vector<std::string>>(attribute));
}

Target::Attribute decode_attribute(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return string(json);
  if (json.is_array()) return strings(items(json));
  return integer<int64_t>(json);
}

void write_address(auto* pointer, Json& json) { json = reinterpret_cast<uintptr_t>(pointer); }

template <typename Pointer>
void read_address(const Json& json, const char* key, Pointer& pointer) {
  if (json.contains(key)) pointer = reinterpret_cast<Pointer>(integer<uintptr_t>(json.at(key)));
}

}  // namespace

abi::Value encode(const Graph& graph) {
  std::vector<Tensor> constants;
  const abi::Value text = abi::Value::text(to_text(graph, &constants));
  return abi::Value::list({text, bytes_of(constants)});
}

Graph decode_graph(const abi::Value& value) {
  return parse_graph(value[0].as_bytes(), [&](size_t number, const TensorType& type) {
    return tensor_over(value[1][number], type);
  });
}

abi::Value encode_tensor(Tensor tensor) {
  const auto held = std::make_shared<std::pair<Tensor, DLTensor>>(std::move(tensor), DLTensor{});
  auto& [kept, view] = *held;
  view = {.data = const_cast<std::byte*>(kept.bytes().data()),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(kept.shape().size()),
          .dtype = info(kept.dtype()).dlpack,
          .shape = const_cast<int64_t*>(kept.shape().data())};
  return {{.kind = TENON_VALUE_TENSOR, .as = {.tensor = &view}}, held};
}

abi::Value encode(const Program& program) {
  Json json;
  std::vector<Tensor> tensors;
  json["features"] = utf8(program.features);
  for (const Tensor& tensor : program.constants) {
    json["constants"].push_back(refer_to(tensor, tensors));
  }
  for (const Program::Buffer& buffer : program.buffers) {
    Json& item = json["buffers"].emplace_back();
    item["role"] = kRoles[static_cast<size_t>(buffer.role)];
    item["index"] = buffer.index;
    item["bytes"] = to_string(buffer.bytes);
    if (buffer.starts_as) item["starts_as"] = *buffer.starts_as;
  }
  for (const Program::Launch& step : program.steps) json["steps"].push_back(to_json(step));
  json["used_records"] = program.records.used;
  json["refused_records"] = program.records.refused;
  return abi::Value::list({to_value(json), abi::Value::text(program.payload), bytes_of(tensors),
                           encode_pairs(program.ir_dumps), encode_pairs(program.code_dumps)});
}

Program decode_program(const abi::Value& value, const std::vector<Symbol>& symbols) {
  Program program;
  read_json(value[0], "program", [&](const Json& json) {
    program.payload = value[1].as_bytes();
    program.features = strings(items(json, "features"));
    for (const Json& item : items(json, "constants")) {
      program.constants.push_back(referred_tensor(item, value[2]));
    }
    for (const Json& item : items(json, "buffers")) {
      program.buffers.push_back(decode_buffer(item, program, symbols));
    }
    for (const Json& item : items(json, "steps")) {
      program.steps.push_back(decode_step(item, program, symbols));
    }
    for (const Json& item : items(json, "used_records")) {
      program.records.used.insert(integer<size_t>(item));
    }
    for (const Json& item : items(json, "refused_records")) {
      program.records.refused.insert(integer<size_t>(item));
    }
    decode_pairs(value, 3, program.ir_dumps);
    decode_pairs(value, 4, program.code_dumps);
  });
  return program;
}

abi::Value encode(const Claims& claims) {
  Json json;
  json["groups"] = claims.groups;
  Json& reasons = json["reasons"] = Json::object();
  for (const auto& [id, reason] : claims.reasons) reasons[std::to_string(id)] = utf8(reason);
  return to_value(json);
}

Claims decode_claims(const abi::Value& value) {
  Claims claims;
  read_json(value, "claims", [&](const Json& json) {
    for (const Json& group : items(json.at("groups"))) {
      claims.groups.push_back(integers<NodeId>(group));
    }
    for (const auto& [id, reason] : members(json, "reasons")) {
      claims.reasons[parse_node_id(id)] = string(reason);
    }
  });
  return claims;
}

abi::Value encode(const Target& target) {
  Json json;
  json["kind"] = utf8(target.kind);
  json["name"] = utf8(target.name);
  json["host"] = utf8(target.host);
  Json& attributes = json["attributes"] = Json::object();
  for (const auto& [name, value] : target.attributes) attributes[utf8(name)] = to_json(value);
  return to_value(json);
}

Target decode_target(const abi::Value& value) {
  Target target;
  read_json(value, "target", [&](const Json& json) {
    target.kind = string(json.at("kind"));
    target.name = string(json.at("name"));
    target.host = string(json.at("host"));
    for (const auto& [name, item] : members(json, "attributes")) {
      target.attributes[name] = decode_attribute(item);
    }
  });
  return target;
}

abi::Value encode(const BuildOptions& options) {
  Json json;
  json["opt_level"] = options.opt_level;
  json["disabled_passes"] = utf8(options.disabled_passes);
  json["dump_ir"] = options.dump_ir;
  json["dump_code"] = options.dump_code;
  json["threads"] = options.threads;
  write_address(options.cancellation, json["cancellation"]);
  write_address(options.registry.first, json["function_call"]);
  write_address(options.registry.second, json["context"]);
  for (const TuningRecord& record : options.records) {
    json["records"].push_back({{"machine", utf8(record.machine)},
                               {"problem", utf8(record.problem)},
                               {"parameters", record.parameters}});
  }
  return to_value(json);
}

BuildOptions decode_build_options(const abi::Value& value) {
  BuildOptions options;
  read_json(value, "build options", [&](const Json& json) {
    if (json.contains("opt_level")) options.opt_level = integer<int>(json.at("opt_level"));
    options.disabled_passes = strings(items(json, "disabled_passes"));
    options.dump_ir = json.value("dump_ir", false);
    options.dump_code = json.value("dump_code", false);
    if (json.contains("threads")) options.threads = integer<int>(json.at("threads"));
    read_address(json, "cancellation", options.cancellation);
    read_address(json, "function_call", options.registry.first);
    read_address(json, "context", options.registry.second);
    for (const Json& item : items(json, "records")) {
      TuningRecord record{string(item.at("machine")), string(item.at("problem"))};
      for (const auto& [name, number] : members(item, "parameters")) {
        record.parameters[name] = integer<int64_t>(number);
      }
      options.records.push_back(std::move(record));
    }
  });
  return options;
}

abi::Value encode(const ImportRequest& request) {
  Json json;
  std::vector<Tensor> tensors;
  json["path"] = utf8(request.path);
  json["describe"] = request.describe;
  for (const std::string& name : request.variables) json["variables"].push_back(utf8(name));
  write_address(request.cancellation, json["cancellation"]);
  for (const auto& [name, shape] : request.shapes) json["shapes"][utf8(name)] = shape;
  for (const auto& [name, range] : request.dims) {
    json["dims"][utf8(name)] = Ints{range.min, range.max};
  }
  for (const auto& [name, tensor] : request.bound) {
    json["bound"][utf8(name)] = refer_to(tensor, tensors);
  }
  for (const auto& [name, tensor] : request.samples) {
    json["samples"][utf8(name)] = refer_to(tensor, tensors);
  }
  return abi::Value::list({to_value(json), bytes_of(tensors)});
}

ImportRequest decode_import_request(const abi::Value& value) {
  ImportRequest request;
  read_json(value[0], "import request", [&](const Json& json) {
    request.path = string(json.at("path"));
    request.describe = json.value("describe", false);
    request.variables = json.value("variables", std::vector<std::string>());
    read_address(json, "cancellation", request.cancellation);
    for (const auto& [name, shape] : members(json, "shapes")) {
      request.shapes[name] = integers<int64_t>(shape);
    }
    for (const auto& [name, range] : members(json, "dims")) {
      request.dims[name] = {integer<int64_t>(range.at(0)), integer<int64_t>(range.at(1))};
    }
    for (const auto& [name, item] : members(json, "bound")) {
      request.bound[name] = referred_tensor(item, value[1]);
    }
    for (const auto& [name, item] : members(json, "samples")) {
      request.samples[name] = referred_tensor(item, value[1]);
    }
  });
  return request;
}

abi::Value encode(const Imported& imported) {
  std::vector<abi::Value> files;
  for (const std::string& file : imported.files) files.push_back(abi::Value::text(file));
  Json state = Json::object();
  for (const auto& [input, output, grows] : imported.state.tensors) {
    state["tensors"].push_back(
        {{"input", utf8(input)}, {"output", utf8(output)}, {"grows", grows}});
  }
  state["length"] = to_json({imported.state.length, imported.state.next_length});
  return abi::Value::list({encode(imported.graph), abi::Value::list(std::move(files)),
                           encode_pairs(imported.operators), to_value(state),
                           encode_pairs(imported.shape_reasons), abi::Value::text(imported.forms),
                           encode_pairs(imported.attachments)});
}

Imported decode_imported(const abi::Value& value) {
  Imported imported{decode_graph(value[0])};
  for (size_t i = 0; i < value[1].size(); ++i) imported.files.emplace_back(value[1][i].as_bytes());
  decode_pairs(value, 2, imported.operators);
  decode_pairs(value, 4, imported.shape_reasons);
  if (value.size() > 5) imported.forms = value[5].as_bytes();
  decode_pairs(value, 6, imported.attachments);
  if (value.size() <= 3) return imported;
  read_json(value[3], "state", [&](const Json& json) {
    for (const Json& item : items(json, "tensors")) {
      imported.state.tensors.push_back(
          {string(item.at("input")), string(item.at("output")), item.value("grows", false)});
    }
    const Shape lengths = parse_dims(items(json, "length"), imported.graph.symbols());
    if (lengths.size() != 2) fail("'length' must hold two dims");
    imported.state.length = lengths[0];
    imported.state.next_length = lengths[1];
  });
  return imported;
}

}  // namespace tenon::wire
