#include "tenon/driver/artifact_writer.h"

#include <algorithm>
#include <map>

#include "tenon/abi/artifact_format.h"
#include "tenon/abi/cancellation.h"
#include "tenon/ir/input_dims.h"

namespace tenon::driver {
namespace {

using Role = Program::Buffer::Role;
using Code = std::vector<artifact::DimInstruction>;

template <typename Item>
Item& append(std::vector<std::unique_ptr<Item>>& items) {
  return *items.emplace_back(std::make_unique<Item>());
}

// The part of the file between its header and its metadata. It refers to the bytes that it is
// given.
class BlobTable {
 public:
  uint32_t add(const void* data, size_t size) {
    const std::string_view bytes(static_cast<const char*>(data), size);
    const uint64_t checksum = artifact::checksum(data, size);
    const auto [first, last] = by_checksum_.equal_range(checksum);
    for (auto entry = first; entry != last; ++entry) {
      if (contents_[entry->second] == bytes) return entry->second;
    }
    const bool paged = size >= artifact::kPageBytes;
    const uint64_t offset = align_up(end_, paged ? artifact::kPageBytes : artifact::kAlignment);
    end_ = offset + size;
    blobs_.emplace_back(offset, size, checksum);
    contents_.push_back(bytes);
    return by_checksum_.emplace(checksum, blobs_.size() - 1)->second;
  }

  const std::vector<artifact::Blob>& blobs() const { return blobs_; }
  uint64_t metadata_offset() const { return align_up(end_, artifact::kAlignment); }

  void write(const AtomicFile& file) const {
    static constexpr std::array<char, artifact::kPageBytes> kZeros{};
    uint64_t position = sizeof(artifact::FileHeader);
    for (size_t i = 0; i < blobs_.size(); ++i) {
      check_cancellation();
      file.write(kZeros.data(), blobs_[i].offset() - position);
      file.write(contents_[i].data(), contents_[i].size());
      position = blobs_[i].offset() + blobs_[i].bytes();
    }
    file.write(kZeros.data(), metadata_offset() - position);
  }

 private:
  std::vector<artifact::Blob> blobs_;
  std::vector<std::string_view> contents_;
  std::multimap<uint64_t, uint32_t> by_checksum_;
  uint64_t end_ = sizeof(artifact::FileHeader);
};

// The algebra with which Dim::fold yields postfix code.
struct Postfix {
  const std::map<Symbol, int64_t>& symbols;  // With their indices.

  static Code constant(int64_t value) { return {{artifact::DimOp::Constant, value}}; }
  Code symbol(const Symbol& symbol) const {
    const auto found = symbols.find(symbol);
    if (found == symbols.end())
      bug("a program uses the dim '{}', which its model lacks", symbol.name);
    return {{artifact::DimOp::Symbol, found->second}};
  }
  static Code add(const Code& a, const Code& b) { return join(a, b, artifact::DimOp::Add); }
  static Code multiply(const Code& a, const Code& b) {
    return join(a, b, artifact::DimOp::Multiply);
  }
  static Code apply(const Dim::Factor& factor, const Code& a, const Code& b) {
    switch (factor.kind) {
      case Dim::Kind::FloorDiv: return join(a, b, artifact::DimOp::FloorDiv);
      case Dim::Kind::Mod: return join(a, b, artifact::DimOp::Mod);
      case Dim::Kind::Min: return join(a, b, artifact::DimOp::Min);
      default: return join(a, b, artifact::DimOp::Max);
    }
  }
  static Code join(Code left, const Code& right, artifact::DimOp op) {
    left.insert(left.end(), right.begin(), right.end());
    left.emplace_back(op, 0);
    return left;
  }
};

class ProgramEncoder {
 public:
  ProgramEncoder(const Variant& variant, BlobTable& blobs, artifact::ProgramT& encoded)
      : program_(variant.program), buffers_(variant.buffers), blobs_(blobs), encoded_(encoded) {}

  void encode() {
    encoded_.host = program_.targets.front().host;
    encoded_.forms = program_.forms;
    for (const auto& [name, contents] : program_.attachments)
      append(encoded_.attachments) = {{}, name, contents};
    encoded_.workspace_lower_bound_bytes = buffers_.workspace_lower_bound_bytes;
    for (size_t i = 0; i < program_.targets.size(); ++i) add_target(i);
    for (const LinkedProgram::Module& module : program_.modules) add_module(module);
    for (const Symbol& symbol : program_.symbols) add_symbol(symbol);
    for (const LinkedProgram::Port& input : program_.inputs) encoded_.inputs.push_back(port(input));
    for (const LinkedProgram::Port& output : program_.outputs)
      encoded_.outputs.push_back(port(output));
    add_slices();
    add_states();
    add_steps(program_.prologue);
    std::swap(encoded_.prologue, encoded_.steps);
    add_steps(program_.steps);
  }

 private:
  void add_steps(const std::vector<LinkedProgram::Step>& steps) {
    for (const LinkedProgram::Step& step : steps) {
      std::visit([&](const auto& action) { add_step(action); }, step);
    }
  }

  uint32_t dim(const Dim& value) {
    const auto [entry, is_new] = dims_.try_emplace(value, encoded_.dims.size());
    Postfix postfix{symbols_};
    if (is_new) append(encoded_.dims).code = value.fold(postfix);
    return entry->second;
  }

  std::vector<uint32_t> dims(const Shape& values) {
    std::vector<uint32_t> indices;
    for (const Dim& value : values) indices.push_back(dim(value));
    return indices;
  }

  void add_target(size_t index) {
    const Target& target = program_.targets[index];
    artifact::TargetT& added = append(encoded_.targets);
    if (std::cmp_not_equal(program_.memories[index], index))
      added.shares = program_.memories[index];
    added.name = target.name;
    added.kind = target.kind;
    added.plugin = target.plugin;
    added.device = target.device;
    added.attributes = to_json(target.attributes);
  }

  void add_module(const LinkedProgram::Module& module) {
    artifact::ModuleT& added = append(encoded_.modules);
    added.target = module.target;
    added.payload = blobs_.add(module.payload.data(), module.payload.size());
    added.features = module.features;
  }

  void add_symbol(const Symbol& symbol) {
    const auto index = static_cast<int32_t>(encoded_.symbols.size());
    symbols_.emplace(symbol, index);
    if (symbol == seed_symbol()) encoded_.seed = index;
    if (symbol == run_symbol()) encoded_.run = index;
    artifact::SymbolT& added = append(encoded_.symbols);
    added.name = symbol.name;
    added.min = symbol.range.min;
    added.max = symbol.range.max;
    added.is_open = symbol.typical > 0;
    const auto sample = program_.sample_sizes.find(symbol);
    if (sample == program_.sample_sizes.end()) return;
    added.sample = std::clamp(sample->second, added.min, added.max);
  }

  std::unique_ptr<artifact::TensorT> port(const LinkedProgram::Port& port) {
    auto added = std::make_unique<artifact::TensorT>();
    added->name = port.name;
    added->dtype = info(port.type.dtype).name;
    added->shape = dims(port.type.shape);
    added->reason = port.reason;
    if (port.largest_shape != port.type.shape) added->largest_shape = dims(port.largest_shape);
    return added;
  }

  void add_states() {
    for (const LinkedProgram::State& state : program_.states) {
      artifact::StateT& added = append(encoded_.states);
      added.tensor = port(state.port);
      added.current = slices_[state.current];
      added.next = slices_[state.next];
      added.grows = state.grows;
    }
    if (program_.length.is_constant()) return;
    if (program_.length.as_symbol() == nullptr) fail("the length of a state must be one dim");
    encoded_.length = static_cast<int32_t>(symbol_index(program_.length));
    encoded_.next_length = static_cast<int32_t>(dim(program_.next_length));
  }

  // Equal constants in one memory are one allocation.
  uint32_t add_allocation(const BufferAssignment::Allocation& allocation) {
    artifact::AllocationT added;
    added.index = allocation.index;
    added.bytes = allocation.bytes;
    added.target = allocation.memory;
    added.grows = allocation.grows;
    switch (allocation.role) {
      case Role::Input: added.kind = artifact::AllocationKind::Input; break;
      case Role::Output: added.kind = artifact::AllocationKind::Output; break;
      case Role::Temporary:
        added.kind = allocation.is_state ? artifact::AllocationKind::State
                                         : artifact::AllocationKind::Workspace;
        break;
      case Role::Constant: {
        const std::span<const std::byte> bytes = program_.constants[allocation.index].bytes();
        added.kind = artifact::AllocationKind::Constant;
        added.index = blobs_.add(bytes.data(), bytes.size());
        const auto [entry, is_new] =
            constants_.try_emplace({added.index, allocation.memory}, encoded_.allocations.size());
        if (!is_new) return entry->second;
      }
    }
    append(encoded_.allocations) = added;
    return encoded_.allocations.size() - 1;
  }

  void add_slices() {
    std::vector<uint32_t> allocations;
    for (const BufferAssignment::Allocation& allocation : buffers_.allocations) {
      allocations.push_back(add_allocation(allocation));
    }
    for (size_t buffer = 0; buffer < program_.buffers.size(); ++buffer) {
      slices_.push_back(encoded_.slices.size());
      if (const auto& position = buffers_.positions[buffer]) {
        encoded_.slices.emplace_back(position->offset, allocations[position->allocation],
                                     dim(program_.buffers[buffer].bytes));
      }
    }
  }

  void add_step(const LinkedProgram::Launch& launch) {
    artifact::LaunchT action;
    action.module_ = launch.module;
    action.entry = launch.entry;
    for (const auto& [buffer, written] : launch.arguments) {
      action.arguments.emplace_back(slices_[buffer], written);
    }
    action.scalars = dims(launch.scalars);
    action.grid = dims(launch.grid);
    if (launch.scratch) action.scratch = static_cast<int32_t>(slices_[*launch.scratch]);
    add_action(std::move(action), launch.label, launch.origin).flops =
        static_cast<int32_t>(dim(launch.flops));
  }

  void add_step(const LinkedProgram::Copy& copy) {
    const int32_t offset = copy.offset ? static_cast<int32_t>(dim(*copy.offset)) : -1;
    add_action(
        artifact::CopyT{{}, slices_[copy.source], slices_[copy.destination], offset},
        fmt::format("copy from {} to {}", memory_name(copy.source), memory_name(copy.destination)),
        copy.origin);
  }

  void add_step(const LinkedProgram::ReadDim& read) {
    add_action(artifact::ReadDimT{{}, symbol_index(read.dim), slices_[read.source]}, "read a dim",
               read.origin);
  }

  void add_step(const LinkedProgram::WriteDim& write) {
    add_action(artifact::WriteDimT{{}, dim(write.dim), slices_[write.destination]}, "write a dim",
               write.origin);
  }

  void add_step(const LinkedProgram::SetDims& set) {
    artifact::SetDimsT action;
    for (const Dim& each : set.dims) action.symbols.push_back(symbol_index(each));
    action.values = dims(set.values);
    add_action(std::move(action), "set dims", set.origin);
  }

  void add_step(const LinkedProgram::Jump& jump) {
    add_action(artifact::JumpT{{}, dim(jump.condition), static_cast<int32_t>(jump.distance)},
               jump.distance > 0 ? "skip" : "repeat", jump.origin);
  }

  void add_step(const LinkedProgram::Swap& swap) {
    add_action(artifact::SwapT{{}, slices_[swap.first], slices_[swap.second]}, "swap", swap.origin);
  }

  void add_step(const LinkedProgram::Check& check) {
    add_action(artifact::CheckT{{}, dim(check.holds), check.message, dims(check.shown)},
               "check sizes", check.origin);
  }

  void add_step(const LinkedProgram::Deliver& deliver) {
    add_action(
        artifact::DeliverT{{}, slices_[deliver.source], static_cast<uint32_t>(deliver.output)},
        "deliver an output", deliver.origin);
  }

  template <typename Action>
  artifact::StepT& add_action(Action action, const std::string& label, const std::string& origin) {
    artifact::StepT& step = append(encoded_.steps);
    step.action.Set(std::move(action));
    step.label = label;
    step.origin = origin;
    return step;
  }

  uint32_t symbol_index(const Dim& dim) const {
    return Postfix{symbols_}.symbol(*dim.as_symbol())[0].operand();
  }

  std::string memory_name(size_t buffer) const {
    const Memory memory = program_.buffers[buffer].memory;
    return memory == kHostMemory ? "host" : program_.targets[memory].name;
  }

  const LinkedProgram& program_;
  const BufferAssignment& buffers_;
  BlobTable& blobs_;
  artifact::ProgramT& encoded_;
  std::map<Symbol, int64_t> symbols_;
  std::map<Dim, uint32_t, DimOrder> dims_;
  std::map<std::pair<uint32_t, Memory>, uint32_t> constants_;  // By blob.
  std::vector<uint32_t> slices_;                               // By buffer.
};

}  // namespace

int64_t write_artifact(std::span<const Variant> variants, const AtomicFile& file) {
  BlobTable blobs;
  artifact::ArtifactT contents;
  contents.producer = "tenon " TENON_VERSION;
  for (const Variant& variant : variants) {
    ProgramEncoder(variant, blobs, append(contents.programs)).encode();
  }
  contents.blobs = blobs.blobs();
  flatbuffers::FlatBufferBuilder metadata;
  metadata.Finish(artifact::Artifact::Pack(metadata, &contents));

  artifact::FileHeader header;
  header.metadata_offset = blobs.metadata_offset();
  header.metadata_bytes = metadata.GetSize();
  header.metadata_checksum = artifact::checksum(metadata.GetBufferPointer(), metadata.GetSize());
  header.file_bytes = header.metadata_offset + header.metadata_bytes;
  header.header_checksum = artifact::checksum(header);

  file.write(&header, sizeof(header));
  blobs.write(file);
  file.write(metadata.GetBufferPointer(), metadata.GetSize());
  return static_cast<int64_t>(header.file_bytes);
}

}  // namespace tenon::driver
