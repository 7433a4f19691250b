#include "tests/core/driver/fake_machine.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tenon/driver/offer.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/text.h"
#include "tenon/support/atomic_file.h"

namespace tenon::driver {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Role = Program::Buffer::Role;

constexpr std::string_view kManifest = R"(
[plugin]
name = "fake"
abi = "1.0"
ir = 1
[libraries]
codegen = { file = "absent.so", package = "fake-codegen" }
[import.fake]
extensions = [".fake"]
[hooks]
"codegen.claim.missing" = { library = "codegen", symbol = "claim" }
"codegen.build.missing" = { library = "codegen", symbol = "build" }
"pass.early" = { library = "codegen", symbol = "early", stage = "imported", target = "npu" }
"pass.late" = { library = "codegen", symbol = "late", stage = "optimized", target = "npu" }
[target.missing]
device = "cpu"
)";

constexpr std::string_view kKind = R"(
[target.{0}]
device = "{1}"
passes = ["{0}-tiling"]
[target.{0}.attributes]
refuses = {{ type = "list" }}
declines = {{ type = "list" }}
fuses = {{ type = "list" }}
overwrites = {{ type = "list" }}
breaks = {{ type = "list" }}
scratch = {{ type = "int" }}
{2}
)";

constexpr std::string_view kHostAttributes = R"(
triple = { type = "string", host = true }
features = { type = "list" }
model = { type = "string" }
)";

constexpr std::string_view kDeviceAttributes = R"(
arch = { type = "string", default = "old", choices = ["old", "new"] }
device = { type = "int", when = "load" }
half = { type = "bool" }
alignment = { type = "int" }
max-allocation = { type = "int" }
)";

bool lists(const wire::Target& target, const char* attribute, Op op) {
  return std::ranges::count(target.get<Names>(attribute), name_of(op)) != 0;
}

abi::Value claim(FakeMachine& machine, const abi::Value& arguments) {
  const wire::Target target = wire::decode_target(arguments[0]);
  const Graph graph = wire::decode_graph(arguments[1]);
  machine.calls.claims.push_back(target.name);
  wire::Claims claims;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!is_computed(node)) continue;
    if (lists(target, "refuses", node.op)) {
      claims.reasons[id] = fmt::format("no {} here", name_of(node.op));
    } else if (lists(target, "fuses", node.op)) {
      claims.groups.push_back({node.operands[0], id});
    } else {
      claims.groups.push_back({id});
    }
  }
  return wire::encode(claims);
}

Program::Buffer buffer_for(const Graph& graph, NodeId id, Program& program) {
  const Dim bytes = graph[id].type.bytes();
  const auto index_in = [&](const std::vector<Graph::Port>& ports) -> size_t {
    return std::ranges::find(ports, id, &Graph::Port::node) - ports.begin();
  };
  if (graph.is_output(id)) return {Role::Output, index_in(graph.outputs()), bytes};
  if (graph[id].op == Op::Input) return {Role::Input, index_in(graph.inputs()), bytes};
  if (graph[id].op != Op::Constant) return {Role::Temporary, 0, bytes};
  program.constants.push_back(graph[id].tensor);
  return {Role::Constant, program.constants.size() - 1, bytes};
}

// A launch's entry is its node. Its scalars are the dims, then whether to go wrong.
abi::Value build(FakeMachine& machine, const abi::Value& arguments) {
  const wire::Target target = wire::decode_target(arguments[0]);
  const Graph graph = wire::decode_graph(arguments[1]);
  machine.calls.builds.emplace_back(target.name, graph);
  Program program{.payload = to_text(graph)};
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (lists(target, "declines", node.op)) throw Error(TENON_DECLINED, "too hard after all");
    program.buffers.push_back(buffer_for(graph, id, program));
    if (!is_computed(node)) continue;
    Program::Launch launch{
        .entry = id, .scratch_bytes = target.get<int64_t>("scratch"), .origin = node.origin};
    for (const NodeId operand : node.operands) launch.arguments.push_back({operand});
    if (lists(target, "overwrites", node.op) && graph[node.operands[0]].type == node.type) {
      program.buffers[id].starts_as = std::exchange(launch.arguments[0].buffer, id);
    }
    launch.arguments.push_back({id, true});
    for (const Symbol& symbol : graph.symbols()) launch.scalars.emplace_back(symbol);
    launch.scalars.emplace_back(lists(target, "breaks", node.op) ? 1 : 0);
    program.steps.push_back(std::move(launch));
  }
  if (wire::decode_build_options(arguments[2]).dump_code) {
    program.code_dumps = {{"../up.c", "one"}, {"../up.c", "two"}};
  }
  return wire::encode(program);
}

char* address(const TenonSlice& slice) { return static_cast<char*>(slice.memory) + slice.offset; }

void compute(const Graph& graph, const TenonLaunch& launch) {
  DimValues dims;
  const int64_t* scalar = launch.scalars;
  for (const Symbol& symbol : graph.symbols()) dims[symbol] = *scalar++;
  const Node& node = graph[launch.entry];
  std::vector<Tensor> operands;
  for (const NodeId operand : node.operands) {
    Ints shape;
    for (const Dim& dim : graph[operand].type.shape) {
      shape.push_back(
          dim.substitute([&](const Symbol& symbol) { return Dim(dims.at(symbol)); }).constant());
    }
    operands.emplace_back(graph[operand].type.dtype, shape,
                          address(launch.buffers[operands.size()]), nullptr);
  }
  const Tensor result = evaluate_node(graph, node, operands, dims);
  char* destination = address(launch.buffers[operands.size()]);
  std::ranges::copy(result.bytes(), reinterpret_cast<std::byte*>(destination));
  constexpr float kWrong = 100;
  if (*scalar != 0) std::memcpy(destination + sizeof(float), &kWrong, sizeof(float));
}

constexpr TenonLoaderApi kLoader{
    .size = sizeof(TenonLoaderApi),
    .require = [](void*, const char*, TenonResult*) -> TenonStatus { return TENON_OK; },
    .load =
        [](void*, const void* payload, size_t bytes, void** module, TenonResult* error) {
          // Constants arrive as buffers, so those of this graph are never read.
          const auto unread = [](size_t, const TensorType& type) {
            return Tensor::make(type.dtype, to_ints(type.shape), [](void*) {});
          };
          return abi::guard(error, [&] {
            *module = new Graph(parse_graph({static_cast<const char*>(payload), bytes}, unread));
          });
        },
    .unload = [](void* module) { delete static_cast<Graph*>(module); },
    .launch =
        [](void* module, const TenonLaunch* launch, TenonResult* error) {
          return abi::guard(error, [&] { compute(*static_cast<Graph*>(module), *launch); });
        }};

constexpr TenonDeviceApi kDevice{
    .size = sizeof(TenonDeviceApi),
    .open = [](const char*, void**, TenonDeviceInfo* info, TenonResult*) -> TenonStatus {
      info->name = "a fake device";
      return TENON_OK;
    },
    .close = [](void*) {},
    .allocate =
        [](void*, uint64_t bytes, void** memory, TenonResult* error) {
          return abi::guard(error, [&] { *memory = ::operator new(bytes); });
        },
    .deallocate = [](void*, void* memory) { ::operator delete(memory); },
    .create_queue = [](void*, void**, TenonResult*) -> TenonStatus { return TENON_OK; },
    .destroy_queue = [](void*) {},
    .write = [](void*, TenonSlice to, const void* from, TenonResult*) -> TenonStatus {
      std::copy_n(static_cast<const char*>(from), to.bytes, address(to));
      return TENON_OK;
    },
    .read = [](void*, void* to, TenonSlice from, TenonResult*) -> TenonStatus {
      std::copy_n(address(from), from.bytes, static_cast<char*>(to));
      return TENON_OK;
    },
    .synchronize = [](void*, TenonResult*) -> TenonStatus { return TENON_OK; }};

abi::Value loader(FakeMachine&, const abi::Value&) { return abi::Value::pointer(&kLoader); }
abi::Value device(FakeMachine&, const abi::Value&) { return abi::Value::pointer(&kDevice); }

abi::Value import(FakeMachine& machine, const abi::Value&) {
  ++machine.calls.imports;
  return wire::encode(machine.model);
}

abi::Value early_pass(FakeMachine& machine, const abi::Value& arguments) {
  machine.calls.passes.emplace_back("early");
  return arguments[0];
}

abi::Value late_pass(FakeMachine& machine, const abi::Value& arguments) {
  machine.calls.passes.emplace_back("late");
  return arguments[0];
}

template <auto Hook>
TenonStatus adapt(void* machine, const TenonValue* items, size_t count, TenonResult* result) {
  return abi::guard(result, [&] {
    const abi::Value arguments({TENON_VALUE_LIST, count, {.items = items}}, nullptr);
    abi::set_result(result, Hook(*static_cast<FakeMachine*>(machine), arguments));
  });
}

}  // namespace

FakeMachine::FakeMachine() : folder_(fs::temp_directory_path() / "tenon-driver-XXXXXX") {
  if (::mkdtemp(folder_.data()) == nullptr) fail("cannot create {}", folder_);
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"}) ::setenv(name, folder_.c_str(), 1);
  ::setenv("TENON_PLUGIN_PATH", path("plugins").c_str(), 1);
  ::unsetenv("TENON_TARGET");
  std::string manifest(kManifest);
  for (const char* kind : {"cpu", "library"})
    manifest += fmt::format(kKind, kind, "cpu", kHostAttributes);
  for (const char* kind : {"gpu", "npu"})
    manifest += fmt::format(kKind, kind, kind, kDeviceAttributes);
  write("plugins/fake/plugin.toml", manifest);
}

FakeMachine::~FakeMachine() { fs::remove_all(folder_); }

std::string FakeMachine::read(const std::string& name) const {
  std::ifstream file(path(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Names FakeMachine::files_under(const std::string& name) const {
  Names files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path(name))) {
    if (!entry.is_directory()) files.push_back(entry.path().lexically_relative(path(name)));
  }
  std::ranges::sort(files);
  return files;
}

void FakeMachine::write(const std::string& name, const std::string& contents) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  write_file(path(name), contents);
}

abi::Context FakeMachine::context(const std::string& config) {
  write("tenon.toml", config);
  abi::Context context(fmt::format(R"({{"config": "{}"}})", path("tenon.toml")));
  for (const std::string kind : {"cpu", "library", "gpu", "npu"}) {
    context.register_function("codegen.claim." + kind, adapt<claim>, this);
    context.register_function("codegen.build." + kind, adapt<build>, this);
    context.register_function("runtime.load." + kind, adapt<loader>, this);
    context.register_function("runtime.device." + kind, adapt<device>, this);
  }
  context.register_function("import.fake", adapt<import>, this);
  context.register_function("pass.early", adapt<early_pass>, this);
  context.register_function("pass.late", adapt<late_pass>, this);
  return context;
}

std::pair<TenonStatus, std::string> error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
  return {TENON_OK, "no error"};
}

}  // namespace tenon::driver
