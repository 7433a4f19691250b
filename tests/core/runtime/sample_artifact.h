// Artifacts for the fake plugin, made by hand.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/artifact_format.h"

namespace tenon::test {

// Builds a program with the float inputs "a" and "b" and the output "y", each of shape [n], where n
// is from 0 to kMost. Steps name their buffers by slice.
class ProgramBuilder {
 public:
  static constexpr int64_t kMost = 256;
  enum Slice : uint32_t { A, B, Y };
  enum Dim : uint32_t { Count, Bytes };
  enum Target : int32_t { Host = -1, Cpu, Gpu };
  // A payload, and kMost floats of 0, 100, 200 and so on.
  enum Blob : uint32_t { Payload, Hundreds };

  ProgramBuilder();

  uint32_t dim(std::vector<artifact::DimInstruction> code);
  uint32_t constant_dim(int64_t value) { return dim({{artifact::DimOp::Constant, value}}); }
  uint32_t temporary(Target place);
  uint32_t hundreds(Target place);

  artifact::LaunchT& add(Target target, uint32_t left, uint32_t right, uint32_t sum);
  artifact::LaunchT& scale(uint32_t from, uint32_t to, uint32_t factor_dim);
  void copy(uint32_t from, uint32_t to);

  artifact::ProgramT program;

 private:
  uint32_t buffer(artifact::AllocationKind kind, uint32_t index, Target place);
  artifact::LaunchT& launch(Target target, uint32_t entry, const char* label);
};

// y = (a + b) * 3.
ProgramBuilder on_host();
// y = a + b + hundreds.
ProgramBuilder on_device();

// Doubles a on the device in each of n / 4 passes, of which there may be 60. Each pass adds an
// element to y: three times the first of the a that it got.
ProgramBuilder with_loop();

// The bytes of a file. The Hundreds blob starts at kPageBytes.
std::string serialize(const std::vector<ProgramBuilder>& variants);
// The same around any metadata, with checksums that hold. `file` is what comes before it.
std::string with_metadata(const flatbuffers::FlatBufferBuilder& metadata,
                          std::string file = std::string(sizeof(artifact::FileHeader), '\0'));

}  // namespace tenon::test
