#include "tests/core/runtime/sample_artifact.h"
#include "tests/core/runtime/sandbox.h"

namespace tenon::test {
namespace {

using artifact::DimOp;
using artifact::ProgramT;
using testing::AllOf;
using testing::HasSubstr;

class Loading : public Sandbox {
 protected:
  Loading() { set("TENON_PLUGIN_PATH", TEST_PLUGINS); }

  Json load(const std::string& file, const std::string& options = "{}") const {
    return Json::parse(abi::Model(abi::Context(), write("m.tenon", file), options).describe());
  }
  std::string failure(const std::string& file, TenonStatus status = TENON_FAILED,
                      const std::string& options = "{}") const {
    return refusal([&] { load(file, options); }, status);
  }
};

TEST_F(Loading, AnArtifactIsDescribedWithoutItsPlugins) {
  unsetenv("TENON_PLUGIN_PATH");
  ProgramBuilder host = on_host();
  host.program.workspace_lower_bound_bytes = 1028;
  host.program.outputs[0]->shape.push_back(host.constant_dim(1));
  host.program.outputs[0]->shape.push_back(host.dim({{DimOp::Constant, 2},
                                                     {DimOp::Symbol, 0},
                                                     {DimOp::Constant, -1},
                                                     {DimOp::Add, 0},
                                                     {DimOp::Multiply, 0}}));
  const std::string file = serialize({host, on_device()});
  const Json described = Json::parse(abi::describe_artifact(write("m.tenon", file)));
  const Json expected = Json::parse(R"json({
    "placement": {"cpu": 2}, "copies": 0, "producer": "test",
    "requires": {"plugins": ["fake"], "features": {"cpu": ["present"]}},
    "symbols": [{"name": "n", "min": 0, "max": 256, "open": false}],
    "outputs": [{"name": "y", "dtype": "float32", "shape": ["n", 1, "2*(n - 1)"]}],
    "workspace_bytes": 2048, "workspace_lower_bound_bytes": 1028,
    "steps": [{"kind": "launch", "label": "add", "origin": "/node", "target": "cpu", "flops": 256,
               "reads": [0, 1], "writes": [3], "scratch": null},
              {"kind": "launch", "label": "scale", "origin": "/node", "target": "cpu",
               "flops": 256, "reads": [3], "writes": [2], "scratch": 4}]})json");
  for (const auto& item : expected.items()) EXPECT_EQ(described[item.key()], item.value());
  EXPECT_EQ(described["slices"][4], Json::parse(R"({"allocation": 4, "offset": 64, "bytes": 4})"));
  EXPECT_EQ(described["variants"][1]["copies"], 3);
  EXPECT_EQ(described["variants"][1]["constant_bytes"], 1024);
  EXPECT_THAT(failure(file, TENON_UNAVAILABLE), HasSubstr("it needs the plugin 'fake'"));
}

TEST_F(Loading, EveryTruncationIsRefused) {
  const std::string file = serialize({on_device()});
  const std::string path = write("m.tenon", file);
  const abi::Context context;
  for (size_t size = file.size() - 1; size > 0; --size) {
    std::filesystem::resize_file(path, size);
    ASSERT_THAT(refusal([&] { abi::Model(context, path); }), HasSubstr("truncated")) << size;
  }
  EXPECT_THAT(failure(""), HasSubstr("it is empty"));
  EXPECT_THAT(failure(file + "x"), HasSubstr("too long"));
}

TEST_F(Loading, EveryChangedByteOutsideTheGapsIsRefused) {
  const abi::Context context;
  const std::string file = serialize({on_device()});
  const size_t payload_end = sizeof(artifact::FileHeader) + 4;
  for (size_t i = 0; i < file.size(); i = i + 1 == payload_end ? artifact::kPageBytes : i + 1) {
    std::string changed = file;
    changed[i] ^= 1;
    const char* why = i < 8 ? "not a Tenon artifact" : i < 16 ? "has format version" : "checksum";
    ASSERT_THAT(refusal([&] { abi::Model(context, write("m.tenon", changed)); }), HasSubstr(why))
        << i;
  }
}

TEST_F(Loading, WhatIsNoFileIsRefused) {
  EXPECT_THAT(refusal([] { abi::describe_artifact("absent"); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(refusal([] { abi::describe_artifact("."); }), HasSubstr("it is not a file"));
}

TEST_F(Loading, EveryIndexAndExtentIsVerified) {
  const auto launch = [](ProgramT& p) -> auto& { return *p.steps[2]->action.AsLaunch(); };
  const auto copy = [](ProgramT& p) -> auto& { return *p.steps[0]->action.AsCopy(); };
  const std::vector<std::pair<std::function<void(ProgramT&)>, const char*>> cases{
      {[](auto& p) { p.dims[0]->code = {{DimOp::Symbol, 9}}; }, "symbol 9"},
      {[](auto& p) { p.dims[1]->code = {{DimOp::Symbol, 0}, {DimOp::Add, 0}}; }, "an operand"},
      {[](auto& p) { p.dims[1]->code.pop_back(); }, "has 2 values"},
      {[](auto& p) { p.dims[1]->code[2] = {DimOp{99}, 0}; }, "unknown operation"},
      {[](auto& p) { p.symbols[0]->max = INT64_MAX; }, "does not fit"},
      {[](auto& p) { p.symbols[0]->min = 999; }, "no valid range"},
      {[](auto& p) { p.inputs[0]->shape = p.inputs[1]->shape = {}; }, "no input binds dim 'n'"},
      {[](auto& p) { p.inputs[0]->dtype = "f8"; }, "unknown type"},
      {[](auto& p) { p.outputs[0]->shape = {9}; }, "dim 9"},
      {[](auto& p) { p.modules[0]->target = 9; }, "target 9"},
      {[](auto& p) { p.modules[0]->payload = 9; }, "blob 9"},
      {[](auto& p) { p.allocations[2]->index = 9; }, "output 9"},
      {[](auto& p) { p.allocations[0]->target = 1; }, "not on the host"},
      {[](auto& p) { p.allocations[3]->target = -9; }, "target -9"},
      {[](auto& p) { p.allocations[3]->target = 0; }, "no memory of its own"},
      {[](auto& p) { p.allocations[3]->kind = artifact::AllocationKind{9}; }, "unknown kind"},
      {[](auto& p) { p.allocations[5]->bytes = 2048; }, "differ in size"},
      {[](auto& p) { p.slices[3] = {0, 9, 1}; }, "allocation 9"},
      {[](auto& p) { p.slices[3] = {0, 3, 9}; }, "dim 9"},
      {[](auto& p) { p.slices[3] = {1, 3, 1}; }, "does not fit"},
      {[](auto& p) { p.slices[3] = {UINT64_MAX, 3, 1}; }, "does not fit"},
      {[](auto& p) { p.slices[3] = {0, 3, 0}; }, "ends of a copy differ"},
      {[](auto& p) { p.steps[0]->action.Reset(); }, "unknown kind"},
      {[](auto& p) { p.steps[0]->flops = 9; }, "dim 9"},
      {[&](auto& p) { copy(p).source = 9; }, "slice 9"},
      {[](auto& p) { p.targets[1]->shares = 9; }, "target 9"},
      {[](auto& p) { p.targets[1]->shares = 1; }, "shares a device"},
      {[](auto& p) { p.length = 9; }, "symbol 9"},
      {[](auto& p) { p.states.push_back(std::make_unique<artifact::StateT>()); }, "has no tensor"},
      {[&](auto& p) { copy(p).destination = 1; }, "writes to an input"},
      {[&](auto& p) { launch(p).module_ = 9; }, "module 9"},
      {[&](auto& p) { launch(p).arguments[0] = {0, false}; }, "not its target's"},
      {[&](auto& p) { launch(p).arguments[2] = {5, true}; }, "or a constant"},
      {[&](auto& p) { launch(p).grid = {0, 0, 0, 0}; }, "4 sizes"},
      {[&](auto& p) { launch(p).grid = {9}; }, "dim 9"},
      {[&](auto& p) { launch(p).scalars = {9}; }, "dim 9"},
      {[&](auto& p) { launch(p).scratch = 3; }, "scratch"},
      {[](auto& p) { p.targets[1]->attributes = "["; }, "no JSON object"},
      {[](auto& p) {
         p.targets[1]->attributes =
             "{\"a\":" + std::string(100000, '[') + std::string(100000, ']') + "}";
       },
       "no JSON object"},
  };
  for (const auto& [damage, why] : cases) {
    ProgramBuilder builder = on_device();
    damage(builder.program);
    EXPECT_THAT(failure(serialize({builder})), AllOf(HasSubstr("is damaged"), HasSubstr(why)));
  }
  EXPECT_THAT(failure(serialize({})), HasSubstr("no program"));
}

TEST_F(Loading, AVeryDeepDimIsEvaluatedButNotSpelled) {
  constexpr int kDepth = 100000;
  std::vector<artifact::DimInstruction> code(kDepth + 1, {DimOp::Symbol, 0});
  code.insert(code.end(), kDepth, {DimOp::Add, 0});
  ProgramBuilder builder = on_host();
  const uint32_t sum = builder.dim(std::move(code));
  builder.program.outputs[0]->shape.push_back(sum);
  builder.program.steps[0]->flops = static_cast<int32_t>(sum);
  const Json model = load(serialize({builder}));
  EXPECT_EQ(model["outputs"][0]["shape"][1], "...");
  EXPECT_EQ(model["steps"][0]["flops"], (kDepth + 1) * ProgramBuilder::kMost);
}

TEST_F(Loading, MetadataCannotGrowBySharingItsParts) {
  flatbuffers::FlatBufferBuilder buffer;
  const auto program = artifact::CreateProgram(buffer, buffer.CreateString(std::string(999, 'x')));
  buffer.Finish(
      artifact::CreateArtifact(buffer, 0, 0, buffer.CreateVector(std::vector(9, program))));
  EXPECT_THAT(failure(with_metadata(buffer)), HasSubstr("malformed"));
}

TEST_F(Loading, MisalignedStructsAreRefused) {
  flatbuffers::FlatBufferBuilder buffer;
  // A vector of one blob, four bytes from where it should be.
  buffer.PushElement<uint64_t>(0);
  for (int word = 0; word < 7; ++word) buffer.PushElement<uint32_t>(0);
  const flatbuffers::Offset<flatbuffers::Vector<const artifact::Blob*>> blobs(
      buffer.PushElement<uint32_t>(1));
  buffer.Finish(artifact::CreateArtifact(buffer, 0, blobs));
  EXPECT_THAT(failure(with_metadata(buffer)), HasSubstr("malformed"));
}

TEST_F(Loading, StepsOfControlFlowAreVerified) {
  const auto action = [](ProgramT& p, size_t step) -> auto& { return p.steps[step]->action; };
  const std::vector<std::pair<std::function<void(ProgramT&)>, const char*>> cases{
      {[&](auto& p) { action(p, 1).AsSetDims()->symbols = {9}; }, "symbol 9"},
      {[&](auto& p) { action(p, 1).AsSetDims()->symbols = {0}; }, "which an input binds"},
      {[&](auto& p) { action(p, 1).AsSetDims()->values = {}; }, "one value for each"},
      {[&](auto& p) { action(p, 1).AsSetDims()->values = {99}; }, "dim 99"},
      {[&](auto& p) { action(p, 1).Set(artifact::ReadDimT{{}, 1, 0}); }, "no int64"},
      {[&](auto& p) { action(p, 2).AsJump()->distance = 8; }, "step 10"},
      {[&](auto& p) { action(p, 2).AsJump()->distance = -3; }, "step -1"},
      {[&](auto& p) { action(p, 6).AsCopy()->offset = 99; }, "dim 99"},
      {[&](auto& p) { action(p, 7).AsSwap()->second = 2; }, "state of one device"},
      {[](auto& p) { p.outputs[0]->largest_shape = {0, 0}; }, "two ranks"},
  };
  for (const auto& [damage, why] : cases) {
    ProgramBuilder builder = with_loop();
    damage(builder.program);
    EXPECT_THAT(failure(serialize({builder})), AllOf(HasSubstr("is damaged"), HasSubstr(why)));
  }
}

TEST_F(Loading, TheFirstVariantThatCanRunIsTaken) {
  std::vector<ProgramBuilder> variants{on_host(),   on_host(),   on_device(),
                                       on_device(), on_device(), on_host()};
  variants[0].program.host = "sparc64-linux-gnu";
  variants[1].program.modules[1]->features.emplace_back("absent");
  variants[2].program.targets[1]->attributes = R"({"device": 7})";
  variants[3].program.allocations[3]->bytes = 1 << 20;
  const std::string file = serialize(variants);

  const Json model = load(file);
  EXPECT_EQ(model["variant"], 4);
  EXPECT_EQ(model["devices"], Json::parse(R"({"gpu": "Fake 0"})"));
  const std::array reasons{"compiled for sparc64", "target cpu: this machine lacks a fake feature",
                           "target gpu: no such fake device", "Fake 0 allocates at most 65536"};
  ASSERT_EQ(model["skipped"].size(), reasons.size());
  for (size_t i = 0; i < reasons.size(); ++i) {
    EXPECT_THAT(model["skipped"][i]["reason"].get<std::string>(), HasSubstr(reasons[i]));
  }
  EXPECT_EQ(load(file, R"({"variant": 5})")["placement"], Json::parse(R"({"cpu": 2})"));
  EXPECT_THAT(failure(file, TENON_UNAVAILABLE, R"({"variant": 2})"),
              HasSubstr("variant 2: target gpu: no such fake device"));
  EXPECT_THAT(failure(file, TENON_FAILED, R"({"variant": 6})"), HasSubstr("from 0 to 5"));
}

TEST_F(Loading, AListedTargetWithNoWorkNeedNotBeInstalled) {
  ProgramBuilder builder = on_host();
  builder.program.targets[1]->kind = builder.program.targets[1]->plugin = "absent";
  EXPECT_EQ(load(serialize({builder}))["requires"]["plugins"], Json::array({"fake"}));
}

TEST_F(Loading, AFullDeviceIsAnErrorAndNoReasonToMoveOn) {
  write("home/.config/tenon/tenon.toml", "target.gpu.memory = 100");
  const auto live = [] { return abi::Context().call("fake.count", {abi::Value::text("live")}); };
  const int64_t before = live().as_integer();
  EXPECT_EQ(failure(serialize({on_device(), on_host()})), "target gpu: out of fake memory");
  EXPECT_EQ(live().as_integer(), before);
}

TEST_F(Loading, LoadTimeAttributesAreSettledOnThisMachine) {
  const std::string file = serialize({on_device()});
  write("home/.config/tenon/tenon.toml", "[target.gpu]\ndevice = 1\narch = 'large'");
  EXPECT_EQ(load(file)["devices"]["gpu"], "Fake 1");
  EXPECT_EQ(load(file, R"({"devices": {"gpu": "0"}})")["devices"]["gpu"], "Fake 0");
  EXPECT_THAT(failure(file, TENON_FAILED, R"({"devices": {"gpu": "one"}})"),
              HasSubstr("--device gpu=one: the device must be an integer"));
  EXPECT_THAT(failure(file, TENON_FAILED, R"({"devices": {"gpus": "0"}})"),
              HasSubstr("did you mean 'gpu'?"));
  EXPECT_THAT(failure(serialize({on_host()}), TENON_FAILED, R"({"devices": {"cpu": "0"}})"),
              HasSubstr("has no device to choose"));

  write("home/.config/tenon/tenon.toml", "[target.gpu]\nkind = 'other'\ndevice = 1");
  EXPECT_EQ(load(file)["devices"]["gpu"], "Fake 0");
  write("home/.config/tenon/tenon.toml", "[target.gpu]\ndevice = true");
  EXPECT_THAT(failure(file), HasSubstr("tenon.toml:2:1: 'target.gpu.device' must be an integer"));
  write("home/.config/tenon/tenon.toml", "[target.gpu]\ndevcie = 1");
  EXPECT_THAT(failure(file), HasSubstr("did you mean 'device'?"));
}

}  // namespace
}  // namespace tenon::test
