#include "tests/core/runtime/sample_artifact.h"

#include <cstring>

namespace tenon::test {
namespace {

using artifact::AllocationKind;
using artifact::DimOp;

template <typename T>
T& append(std::vector<std::unique_ptr<T>>& items, T item) {
  return *items.emplace_back(std::make_unique<T>(std::move(item)));
}

artifact::Blob place(std::string& file, const void* data, size_t bytes, size_t alignment) {
  const size_t offset = (file.size() + alignment - 1) / alignment * alignment;
  file.resize(offset);
  file.append(static_cast<const char*>(data), bytes);
  return {offset, bytes, artifact::checksum(data, bytes)};
}

}  // namespace

ProgramBuilder::ProgramBuilder() {
  program.host = ARCHITECTURE "-linux-gnu";
  append(program.targets, {{}, "cpu", "fake-cpu", "fake", "cpu", "{}"});
  append(program.targets, {{}, "gpu", "fake-gpu", "fake", "fake", R"({"device": 0})"});
  append(program.symbols, {{}, "n", 0, kMost});
  dim({{DimOp::Symbol, 0}});
  dim({{DimOp::Constant, sizeof(float)}, {DimOp::Symbol, 0}, {DimOp::Multiply, 0}});
  append(program.inputs, {{}, "a", "f32", {Count}});
  append(program.inputs, {{}, "b", "f32", {Count}});
  append(program.outputs, {{}, "y", "f32", {Count}});
  buffer(AllocationKind::Input, 0, Host);
  buffer(AllocationKind::Input, 1, Host);
  buffer(AllocationKind::Output, 0, Host);
}

uint32_t ProgramBuilder::dim(std::vector<artifact::DimInstruction> code) {
  append(program.dims, {{}, std::move(code)});
  return program.dims.size() - 1;
}

uint32_t ProgramBuilder::buffer(AllocationKind kind, uint32_t index, Target place) {
  append(program.allocations, {{}, kind, index, kMost * sizeof(float), place});
  program.slices.emplace_back(0, program.allocations.size() - 1, Bytes);
  return program.slices.size() - 1;
}

uint32_t ProgramBuilder::temporary(Target place) {
  return buffer(AllocationKind::Workspace, 0, place);
}

uint32_t ProgramBuilder::hundreds(Target place) {
  return buffer(AllocationKind::Constant, Hundreds, place);
}

artifact::LaunchT& ProgramBuilder::launch(Target target, uint32_t entry, const char* label) {
  append(program.modules, {{}, static_cast<uint32_t>(target), Payload, {"present"}});
  artifact::StepT& step = append(program.steps, {{}, {}, label, "/node", Count});
  step.action.Set(artifact::LaunchT{.module_ = static_cast<uint32_t>(program.modules.size() - 1),
                                    .entry = entry,
                                    .grid = {Count}});
  return *step.action.AsLaunch();
}

artifact::LaunchT& ProgramBuilder::add(Target target, uint32_t left, uint32_t right, uint32_t sum) {
  artifact::LaunchT& added = launch(target, 0, "add");
  added.arguments = {{left, false}, {right, false}, {sum, true}};
  return added;
}

artifact::LaunchT& ProgramBuilder::scale(uint32_t from, uint32_t to, uint32_t factor_dim) {
  artifact::LaunchT& added = launch(Cpu, 1, "scale");
  added.arguments = {{from, false}, {to, true}};
  added.scalars = {factor_dim};
  added.scratch = static_cast<int32_t>(temporary(Host));
  program.slices.back() = {64, program.slices.back().allocation(), constant_dim(sizeof(float))};
  return added;
}

void ProgramBuilder::copy(uint32_t from, uint32_t to) {
  append(program.steps, {{}, {}, "copy"}).action.Set(artifact::CopyT{{}, from, to});
}

ProgramBuilder on_host() {
  ProgramBuilder builder;
  const uint32_t sum = builder.temporary(ProgramBuilder::Host);
  builder.add(ProgramBuilder::Cpu, ProgramBuilder::A, ProgramBuilder::B, sum);
  builder.scale(sum, ProgramBuilder::Y, builder.constant_dim(3));
  return builder;
}

ProgramBuilder on_device() {
  ProgramBuilder builder;
  const uint32_t a = builder.temporary(ProgramBuilder::Gpu);
  const uint32_t b = builder.temporary(ProgramBuilder::Gpu);
  builder.copy(ProgramBuilder::A, a);
  builder.copy(ProgramBuilder::B, b);
  builder.add(ProgramBuilder::Gpu, a, b, a);
  builder.add(ProgramBuilder::Gpu, a, builder.hundreds(ProgramBuilder::Gpu), b);
  builder.copy(b, ProgramBuilder::Y);
  return builder;
}

ProgramBuilder with_loop() {
  ProgramBuilder builder;
  artifact::ProgramT& program = builder.program;
  const auto add_step = [&](auto action) {
    append(program.steps, {{}, {}, "control"}).action.Set(std::move(action));
  };
  append(program.symbols, {{}, "passes", 0, 60});
  const auto linear = [&](int64_t of_passes, int64_t of_quarter, int64_t offset) {
    return builder.dim({{DimOp::Constant, of_passes},
                        {DimOp::Symbol, 1},
                        {DimOp::Multiply, 0},
                        {DimOp::Symbol, 0},
                        {DimOp::Constant, 4},
                        {DimOp::FloorDiv, 0},
                        {DimOp::Constant, of_quarter},
                        {DimOp::Multiply, 0},
                        {DimOp::Add, 0},
                        {DimOp::Constant, offset},
                        {DimOp::Add, 0}});
  };
  program.outputs[0]->shape = {linear(1, 0, 0)};
  program.outputs[0]->largest_shape = {ProgramBuilder::Count};
  program.slices[ProgramBuilder::Y] = {0, ProgramBuilder::Y, linear(4, 0, 0)};
  const uint32_t current = builder.temporary(ProgramBuilder::Gpu);
  const uint32_t next = builder.temporary(ProgramBuilder::Gpu);
  const uint32_t row = builder.temporary(ProgramBuilder::Gpu);
  const auto first_of_row = static_cast<uint32_t>(program.slices.size());
  program.slices.emplace_back(0, program.slices[row].allocation(), builder.constant_dim(4));

  builder.copy(ProgramBuilder::A, current);
  add_step(artifact::SetDimsT{{}, {1}, {builder.constant_dim(0)}});
  add_step(artifact::JumpT{{}, linear(0, -1, 1), 7});
  add_step(artifact::SetDimsT{{}, {1}, {linear(1, 0, 1)}});
  builder.add(ProgramBuilder::Gpu, current, current, next);
  builder.add(ProgramBuilder::Gpu, current, next, row);
  const auto offset = static_cast<int32_t>(linear(4, 0, -4));
  add_step(artifact::CopyT{{}, first_of_row, ProgramBuilder::Y, offset});
  add_step(artifact::SwapT{{}, current, next});
  add_step(artifact::JumpT{{}, linear(-1, 1, 0), -5});
  return builder;
}

std::string serialize(const std::vector<ProgramBuilder>& variants) {
  std::string file(sizeof(artifact::FileHeader), '\0');
  std::array<float, ProgramBuilder::kMost> hundreds{};
  for (size_t i = 0; i < hundreds.size(); ++i) hundreds[i] = 100.0F * static_cast<float>(i);

  artifact::ArtifactT metadata;
  metadata.producer = "test";
  metadata.blobs.push_back(place(file, "fake", 4, artifact::kAlignment));
  metadata.blobs.push_back(place(file, hundreds.data(), sizeof hundreds, artifact::kPageBytes));
  for (const ProgramBuilder& variant : variants) append(metadata.programs, variant.program);
  flatbuffers::FlatBufferBuilder buffer;
  buffer.Finish(artifact::Artifact::Pack(buffer, &metadata));
  return with_metadata(buffer, std::move(file));
}

std::string with_metadata(const flatbuffers::FlatBufferBuilder& metadata, std::string file) {
  const artifact::Blob placed =
      place(file, metadata.GetBufferPointer(), metadata.GetSize(), artifact::kAlignment);
  artifact::FileHeader header{.file_bytes = file.size(),
                              .metadata_offset = placed.offset(),
                              .metadata_bytes = placed.bytes(),
                              .metadata_checksum = placed.checksum()};
  header.header_checksum = artifact::checksum(header);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace tenon::test
