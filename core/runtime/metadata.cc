#include "tenon/runtime/metadata.h"

#include "tenon/abi/artifact_format.h"

namespace tenon::runtime {
namespace {

// Finds what FlatBuffers' verifier lets pass: a vector of structs that is misaligned, and parts
// that are shared. Unpacking copies a part for each use, so a small file could fill all memory.
class PartChecker {
 public:
  explicit PartChecker(size_t bytes) : unspent_(bytes) {}

  template <typename... Parts>
  bool all(const Parts*... parts) {
    return ((parts == nullptr || check(*parts)) && ...);
  }

 private:
  bool spend(size_t bytes) { return !__builtin_sub_overflow(unspent_, bytes, &unspent_); }

  bool check(const flatbuffers::String& text) { return spend(text.size()); }
  bool check(const flatbuffers::Vector<uint32_t>& indices) {
    return spend(indices.size() * sizeof(uint32_t));
  }
  template <typename Struct>
  bool check(const flatbuffers::Vector<const Struct*>& items) {
    return items.size() == 0 || (reinterpret_cast<uintptr_t>(items.Data()) % alignof(Struct) == 0 &&
                                 spend(items.size() * sizeof(Struct)));
  }
  template <typename Item>
  bool check(const flatbuffers::Vector<flatbuffers::Offset<Item>>& items) {
    for (const Item* item : items) {
      if (!spend(sizeof(flatbuffers::uoffset_t)) || !check(*item)) return false;
    }
    return true;
  }

  bool check(const artifact::Dim& dim) { return all(dim.code()); }
  bool check(const artifact::Symbol& symbol) { return all(symbol.name()); }
  bool check(const artifact::Target& target) {
    return all(target.name(), target.kind(), target.plugin(), target.device(), target.attributes());
  }
  bool check(const artifact::Module& module) { return all(module.features()); }
  bool check(const artifact::Tensor& tensor) {
    return all(tensor.name(), tensor.dtype(), tensor.shape(), tensor.largest_shape(),
               tensor.reason());
  }
  bool check(const artifact::State& state) { return all(state.tensor()); }
  bool check(const artifact::Attachment& each) { return all(each.name(), each.contents()); }
  static bool check(const artifact::Allocation&) { return true; }
  bool check(const artifact::Launch& launch) {
    return all(launch.arguments(), launch.scalars(), launch.grid());
  }
  bool check(const artifact::SetDims& set) { return all(set.symbols(), set.values()); }
  bool check(const artifact::Check& step) { return all(step.message(), step.shown()); }
  bool check(const artifact::Step& step) {
    return all(step.label(), step.origin(), step.action_as_Launch(), step.action_as_SetDims(),
               step.action_as_Check());
  }
  bool check(const artifact::Program& program) {
    return all(program.host(), program.targets(), program.modules(), program.symbols(),
               program.dims(), program.inputs(), program.outputs(), program.allocations(),
               program.slices(), program.steps(), program.states(), program.prologue(),
               program.forms(), program.attachments());
  }
  bool check(const artifact::Artifact& root) {
    return all(root.producer(), root.blobs(), root.programs());
  }

  size_t unspent_;
};

}  // namespace

bool can_unpack(std::span<const uint8_t> metadata) {
  flatbuffers::Verifier::Options limits;
  // A table takes four bytes, and so does the offset that leads to it.
  limits.max_tables = static_cast<flatbuffers::uoffset_t>(metadata.size() / 8);
  flatbuffers::Verifier verifier(metadata.data(), metadata.size(), limits);
  return artifact::VerifyArtifactBuffer(verifier) &&
         PartChecker(metadata.size()).all(artifact::GetArtifact(metadata.data()));
}

}  // namespace tenon::runtime
