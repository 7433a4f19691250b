#include "tenon/runtime/artifact_file.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/abi/foreign_files.h"
#include "tenon/runtime/metadata.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {
namespace {

[[noreturn]] void refuse_other_file(const std::string& path, std::string_view contents) {
  refuse_lfs_pointer(path, contents);
  if (is_pytorch_file(contents)) {
    fail(
        "{} is not a Tenon artifact, but a PyTorch checkpoint; export the model with "
        "torch.onnx.export, and give that to `tenon compile`",
        path);
  }
  fail("{} is not a Tenon artifact; `tenon compile` makes one from a model", path);
}

}  // namespace

using artifact::checksum;
using artifact::FileHeader;

ArtifactFile::ArtifactFile(std::string path)
    : path_(std::move(path)), mapping_(Mapping::of_file(path_)) {
  read_metadata(read_header());
  if (metadata_.programs.empty()) damaged("it holds no program");
  for (const auto& blob : metadata_.blobs) {
    if (!holds(blob.offset(), blob.bytes())) damaged("a blob is misplaced");
  }
  try {
    for (const auto& program : metadata_.programs) verify_program(*program, metadata_);
  } catch (const Error& fault) {
    damaged(fault.what());
  }
}

FileHeader ArtifactFile::read_header() const {
  if (size() == 0) damaged("it is empty");
  FileHeader header;
  std::memcpy(&header, mapping_.data(), std::min(size(), sizeof header));
  if (header.magic != artifact::kMagic) {
    refuse_other_file(path_, {reinterpret_cast<const char*>(mapping_.data()), size()});
  }
  if (size() < sizeof header) damaged("it is truncated within its header");
  if (header.format_version != artifact::kFormatVersion) {
    fail("{} has format version {}, but this Tenon reads version {}; compile the model again",
         path_, header.format_version, artifact::kFormatVersion);
  }
  if (header.header_checksum != checksum(header)) damaged("its header fails its checksum");
  if (size() != header.file_bytes) {
    damaged(fmt::format("it is {}: it has {} bytes instead of {}",
                        size() < header.file_bytes ? "truncated" : "too long", size(),
                        header.file_bytes));
  }
  return header;
}

void ArtifactFile::read_metadata(const FileHeader& header) {
  if (!holds(header.metadata_offset, header.metadata_bytes) ||
      header.metadata_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    damaged("its metadata is misplaced");
  }
  const auto* start = reinterpret_cast<const uint8_t*>(mapping_.data() + header.metadata_offset);
  if (checksum(start, header.metadata_bytes) != header.metadata_checksum) {
    damaged("its metadata fails its checksum");
  }
  if (!can_unpack({start, header.metadata_bytes})) damaged("its metadata is malformed");
  artifact::GetArtifact(start)->UnPackTo(&metadata_);
}

std::span<const std::byte> ArtifactFile::blob(uint32_t index) const {
  const artifact::Blob& entry = metadata_.blobs[index];
  return {mapping_.data() + entry.offset(), entry.bytes()};
}

void ArtifactFile::verify_blobs(const artifact::ProgramT& program) const {
  std::set<uint32_t> used;
  for (const auto& module : program.modules) used.insert(module->payload);
  for (const auto& allocation : program.allocations) {
    if (allocation->kind == artifact::AllocationKind::Constant) used.insert(allocation->index);
  }
  for (const uint32_t index : used) {
    if (checksum(blob(index).data(), blob(index).size()) != metadata_.blobs[index].checksum()) {
      damaged("its code or weights fail their checksum");
    }
  }
}

bool ArtifactFile::holds(uint64_t offset, uint64_t bytes) const {
  return offset % artifact::kAlignment == 0 && offset <= size() && bytes <= size() - offset;
}

void ArtifactFile::damaged(std::string_view how) const {
  fail("the artifact {} is damaged ({}); copy or compile it again", path_, how);
}

}  // namespace tenon::runtime
