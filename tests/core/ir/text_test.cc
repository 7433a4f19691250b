// Graphs as text and across a plugin's boundary, and the verifier of graphs.
#include "tenon/ir/text.h"

#include <bit>
#include <random>

#include "tenon/ir/ops.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/wire.h"
#include "tests/core/ir/refusal.h"

namespace tenon {
namespace {

Graph graph_with(const std::string& rest) {
  return parse_graph("graph version 1 dims(n in 1..8, m in 1..4)\n%0: f32[n] = input x\n" + rest);
}

Tensor large_tensor() { return Tensor::of(DType::F32, {20}, std::vector<Scalar>(20, 1.5)); }

TEST(GraphText, ParsesBack) {
  const std::string text = R"(graph version 1 dims("batch size" in 0..4, n in 1..8)
%0: f32[4] = constant [0.1, -0, -inf, nan] from "/bias"
%1: f32["batch size", n, 4] = input "x"
%2: f32["batch size", n, 4] = add(%1, %0) from "/layer/Add"
%3: bool[] = constant [true]
%4: u64[1, 0] = constant []
%5: i64[] = dim_value(value=[floor_div(n + 1, 2) - 3])
%6: f32[4, n, "batch size"] = transpose(%2, permutation=[2, 1, 0])
%7: i8[] = input ""
%8: f64[] = cast(%7)
output "y" = %6
output "x" = %1
)";
  const Graph graph = parse_graph(text);
  verify(graph);
  EXPECT_EQ(to_text(graph), text);
  EXPECT_EQ(graph[2].origin, "/layer/Add");
  EXPECT_EQ(graph[3].origin, "");
}

TEST(GraphText, NamesKeepEveryByte) {
  std::string name;
  for (int byte = 0; byte < 256; ++byte) name += static_cast<char>(byte);
  const Symbol symbol = Symbol::named(name, {1, 2});
  Graph graph;
  graph.set_origin(name);
  graph.add_output(name, (-graph.add_input(name, {DType::F32, {symbol}})).id());

  const Graph parsed = wire::decode_graph(wire::encode(graph));
  EXPECT_EQ(parsed.inputs()[0].name, name);
  EXPECT_EQ(parsed.outputs()[0].name, name);
  EXPECT_EQ(parsed[1].origin, name);
  EXPECT_EQ(parsed.symbols(), std::vector{symbol});
}

TEST(GraphText, ElementsKeepEveryBit) {
  // Subnormals, extremes, and NaNs with a sign or a payload, of both float types.
  std::vector<uint64_t> patterns{0x1,
                                 0x8000000000000000,
                                 0x7fffffffffffffff,
                                 0x7fefffffffffffff,
                                 0x7ff0000000000001,
                                 0xfff8000000000000,
                                 0x7f800001ffc00000,
                                 0x7f7fffff007fffff};
  std::mt19937_64 random(1);
  for (int i = 0; i < 200; ++i) patterns.push_back(random());
  Graph graph;
  for (const DTypeInfo& type : std::span(kDTypes).subspan(1)) {
    const DType dtype = *find_dtype(type.name);
    for (const uint64_t& bits : patterns) {
      graph.add_constant(Tensor(dtype, {8 / size_of(dtype)}, &bits, nullptr));
    }
  }
  const Graph parsed = parse_graph(to_text(graph));
  for (NodeId id = 0; id < graph.size(); ++id) ASSERT_TRUE(parsed[id].tensor == graph[id].tensor);
}

TEST(GraphText, ErrorsSayWhere) {
  EXPECT_REFUSED(parse_graph(""), "line 1, column 1: expected 'graph', but the text ends");
  EXPECT_REFUSED(parse_graph("graph version 99 dims()"), "version 99, and this build reads");
  EXPECT_REFUSED(parse_graph("graph version 1 dims(n in 1..2, n in 1..3)"), "declared twice");
  EXPECT_REFUSED(parse_graph("graph version 1 dims(n in 2..1)"), "range 2..1 is empty");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"%1: f32[n] = frob(%0)", "line 3, column 14: there is no operation 'frob'"},
      {"%1: f32[n] = neg(%1)", "line 3, column 18: %1 is not defined"},
      {"%1: f32[k] = neg(%0)", "line 3, column 9: the dim 'k' is not declared"},
      {"%1: f32[m] = neg(%0)", "line 3, column 1: neg gives f32[n], not f32[m]"},
      {"%1: f32[n] = not(%0)", "line 3, column 1: not does not take float32"},
      {"%2: f32[n] = neg(%0)", "expected %1 to be defined next"},
      {"%1: f24[n] = cast(%0)", "no element type 'f24'"},
      {"%1: f32[n] = softmax(%0, axis=[0], axis=[0])", "'axis' is given twice"},
      {"%1: f32[2] = constant [1]", "1 elements do not fill f32[2]"},
      {"%1: u8[] = constant [-1]", "expected a number of type u8"},
      {"%1: f32[] = constant [1e39]", "out of range"},
      {"%1: f32[20] = constant #0", "#0 is not defined"},
      {"%1: f32[ceil(n)] = input y", "expected floor_div, mod, min or max"},
      {"%1: f32[" + std::string(1000, '('), "nesting"},
      {"output \"y = %0", "closing quote"},
      {R"(output "\xg0" = %0)", "hexadecimal"},
      {"output y = %0 junk", "expected the end of the text at \"junk\""},
  };
  for (const auto& broken : cases) EXPECT_REFUSED(graph_with(broken.first), broken.second);
}

TEST(GraphVerifier, RefusesEachBrokenPromise) {
  EXPECT_REFUSED(verify(graph_with("%1: f32[] = input x")), "two inputs are named 'x'");
  EXPECT_REFUSED(verify(graph_with("output y = %0 output y = %0")), "two outputs are named 'y'");
  EXPECT_REFUSED(verify(graph_with("%1: f32[n] = neg(%0, axis=[0]) from head")),
                 "%1 = neg from 'head': there is no attribute 'axis'");
  EXPECT_REFUSED(verify(graph_with("%1: f32[m*m] = input y")), "'m' is not the size of an axis");
  EXPECT_REFUSED(verify(graph_with("%1: i64[] = dim_value(value=[m])")), "'m' is not the size");
  const std::string marker = "%1: i64[] = constant [1] %2: bool[] = set_dim(%1, dims=[m]) ";
  EXPECT_REFUSED(verify(graph_with(marker + "%3: bool[] = not(%2)")), "%2 has no value");
  EXPECT_REFUSED(verify(graph_with(marker + "output y = %2")), "'y' has no value");

  const auto verify_with_input = [](const Symbol& size) {
    Graph graph = graph_with("");
    graph.add_input("y", {DType::F32, {size}});
    verify(graph);
  };
  EXPECT_REFUSED(verify_with_input(Symbol::named("n", {1, 9})), "two ranges, 1..8 and 1..9");
  EXPECT_REFUSED(verify_with_input(Symbol::fresh("i", {1, 9})), "a kernel's variable");

  Graph graph = graph_with("%1: f32[n] = neg(%0)");
  const_cast<Node&>(graph[1]).type.dtype = DType::I32;
  EXPECT_REFUSED(verify(graph), "its type is i32[n], but its rule gives f32[n]");
}

TEST(Wire, LargeConstantsCrossByReferenceAndStayAlive) {
  const void* address = nullptr;
  const wire::Imported decoded = [&] {
    wire::Imported imported{.files = {"model.onnx", "caf\xe9.data"},
                            .operators = {{"/fc", "Gemm"}}};
    address = imported.graph.add_constant(large_tensor()).node().tensor.bytes().data();
    return wire::decode_imported(wire::encode(imported));
  }();
  EXPECT_EQ(decoded.graph[0].tensor.bytes().data(), address);
  EXPECT_TRUE(decoded.graph[0].tensor == large_tensor());
  EXPECT_THAT(decoded.files, testing::ElementsAre("model.onnx", "caf\xe9.data"));
  EXPECT_THAT(decoded.operators, testing::ElementsAre(testing::Pair("/fc", "Gemm")));
}

TEST(Wire, ChecksTheSizeAndAlignmentOfConstants) {
  const auto decode = [](const void* data, size_t size) {
    return wire::decode_graph(
        abi::Value::list({abi::Value::text("graph version 1 dims() %0: i32[1] = constant #0"),
                          abi::Value::list({abi::Value::bytes(data, size, nullptr)})}));
  };
  alignas(4) const char bytes[] = {0, 1, 1, 1, 1};
  const Tensor copied = decode(bytes + 1, 4)[0].tensor;
  EXPECT_EQ(std::bit_cast<uintptr_t>(copied.bytes().data()) % 4, 0);
  EXPECT_EQ(copied.elements<int32_t>()[0], 0x01010101);
  EXPECT_REFUSED(decode(bytes, 3), "i32[1] cannot have 3 bytes");
}

TEST(Wire, AnyByteButZeroIsTrue) {
  const Graph graph = wire::decode_graph(
      abi::Value::list({abi::Value::text("graph version 1 dims() %0: bool[3] = constant #0"),
                        abi::Value::list({abi::Value::text(std::string("\xff\0\2", 3))})}));
  EXPECT_TRUE(graph[0].tensor == Tensor::of(DType::Bool, {3}, {1.0, 0.0, 1.0}));
}

TEST(Wire, Programs) {
  using Role = Program::Buffer::Role;
  const Symbol symbol = Symbol::named("seq len", {1, 512});
  const Dim n = symbol;
  const std::string binary("\x7f\0\xff", 3);
  Program program{
      .payload = binary,
      .features = {"avx2"},
      .constants = {large_tensor()},
      .buffers = {{Role::Input, 2, n * 4}, {Role::Constant, 0, 80}, {Role::Output, 1, n, 0}},
      .steps = {{7, {{1, false}, {2, true}}, {n}, {ceil_div(n, 8), 2}, 64, "add", "/é", n * n}},
      .ir_dumps = {{"a.txt", "text"}},
      .code_dumps = {{"a.o", binary}}};

  const Program decoded = wire::decode_program(wire::encode(program), {symbol});
  EXPECT_EQ(decoded.payload, binary);
  EXPECT_EQ(decoded.features, program.features);
  EXPECT_TRUE(decoded.constants == program.constants);
  EXPECT_EQ(decoded.ir_dumps, program.ir_dumps);
  EXPECT_EQ(decoded.code_dumps, program.code_dumps);
  EXPECT_THAT(decoded.buffers,
              testing::ElementsAre(testing::FieldsAre(Role::Input, 2, n * 4, std::nullopt),
                                   testing::FieldsAre(Role::Constant, 0, 80, std::nullopt),
                                   testing::FieldsAre(Role::Output, 1, n, 0)));
  ASSERT_EQ(decoded.steps.size(), 1);
  const Program::Launch& step = decoded.steps[0];
  EXPECT_TRUE(step.entry == 7 && step.scratch_bytes == 64 && step.flops == n * n);
  EXPECT_TRUE(step.label == "add" && step.origin == "/é");
  EXPECT_TRUE(step.scalars == program.steps[0].scalars && step.grid == program.steps[0].grid);
  EXPECT_THAT(step.arguments,
              testing::ElementsAre(testing::FieldsAre(1, false), testing::FieldsAre(2, true)));

  EXPECT_REFUSED(wire::decode_program(wire::encode(program), {}), "'seq len' is not declared");
  program.steps[0].origin = "caf\xe9";
  EXPECT_REFUSED(wire::encode(program), R"("caf\xe9" is not valid UTF-8)");
}

TEST(Wire, RefusesMalformedPrograms) {
  const std::string input = R"("buffers": [{"role": "input", "bytes": "4"}])";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{", "malformed program"},
      {"[]", "not a JSON object"},
      {R"({"steps": 1})", "malformed program"},
      {R"({"steps": [{"entry": -1}]})", "an integer in range, not -1"},
      {R"({"steps": [{"entry": 1.5}]})", "an integer in range, not 1.5"},
      {R"({"steps": [{"entry": 0, "grid": ["1", "1", "1", "1"]}]})", "the limit is 3"},
      {R"({"steps": [{"entry": 0, "scratch_bytes": -1}]})", "-1 bytes of scratch"},
      {R"({"steps": [{"entry": 0, "arguments": [{"buffer": 0}]}]})", "there is no buffer 0"},
      {'{' + input + R"(, "steps": [{"entry": 0, "arguments": [{"buffer": 0, "written": true}]}]})",
       "may only be read"},
      {R"({"buffers": [{"role": "heap", "bytes": "4"}]})", "the role 'heap'"},
      {R"({"buffers": [{"role": "constant", "bytes": "4"}]})", "there is no constant 0"},
      {R"({"constants": [{"dtype": "u8", "shape": [1], "data": 0}],
           "buffers": [{"role": "constant", "bytes": "4"}]})",
       "constant 0 is smaller than its buffer"},
  };
  for (const auto& broken : cases) {
    const abi::Value value = abi::Value::list({abi::Value::text(broken.first), abi::Value::text(""),
                                               abi::Value::list({abi::Value::text("x")})});
    EXPECT_REFUSED(wire::decode_program(value, {}), broken.second);
  }
}

TEST(Wire, Claims) {
  const wire::Claims claims{{{1, 2}, {4}}, {{3, "too wide"}}};
  EXPECT_EQ(wire::encode(claims).as_bytes(),
            R"({"groups":[[1,2],[4]],"reasons":{"3":"too wide"}})");
  const wire::Claims decoded = wire::decode_claims(wire::encode(claims));
  EXPECT_EQ(decoded.groups, claims.groups);
  EXPECT_EQ(decoded.reasons, claims.reasons);
  EXPECT_REFUSED(wire::decode_claims(abi::Value::text(R"({"groups": [[4294967296]]})")), "range");
  EXPECT_REFUSED(wire::decode_claims(abi::Value::text(R"({"groups": [], "reasons": {"x": ""}})")),
                 "'x' is not a node's id");
  EXPECT_REFUSED(wire::decode_claims(abi::Value::integer(1)), "malformed claims: expected bytes");
}

TEST(Wire, TargetsAndOptions) {
  const wire::Target target{"kind",
                            "name",
                            "x86_64-linux-gnu",
                            {{"flag", true},
                             {"count", int64_t{-3}},
                             {"arch", std::string("big")},
                             {"pair", std::vector<std::string>{"a", "b"}},
                             {"none", std::vector<std::string>{}}}};
  EXPECT_TRUE(wire::decode_target(wire::encode(target)) == target);
  EXPECT_REFUSED(target.get<bool>("arch"), "wrong type");
  EXPECT_THAT(
      wire::decode_build_options(wire::encode(wire::BuildOptions{0, {"fuse"}, true, false})),
      testing::FieldsAre(0, testing::ElementsAre("fuse"), true, false, testing::IsEmpty(), 1,
                         nullptr, testing::Pair(nullptr, nullptr)));
}

TEST(Wire, ImportRequests) {
  wire::ImportRequest request{"model.onnx",
                              {{"x", {1, 3}}, {"scalar", {}}},
                              {{"seq", {1, 512}}},
                              {{"w", large_tensor()}},
                              {{"x", Tensor::scalar(DType::Bool, 1)}, {"empty", Tensor()}},
                              true};
  request.variables = {"fc.weight"};
  const wire::ImportRequest decoded = wire::decode_import_request(wire::encode(request));
  EXPECT_TRUE(decoded.path == request.path && decoded.describe &&
              decoded.variables == request.variables);
  EXPECT_TRUE(decoded.shapes == request.shapes && decoded.dims == request.dims);
  EXPECT_TRUE(decoded.bound == request.bound && decoded.samples == request.samples);
  request.shapes["\xff"] = {1};
  EXPECT_REFUSED(wire::encode(request), "not valid UTF-8");
}

}  // namespace
}  // namespace tenon
