#include "tenon/runtime/artifact_file.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/runtime/metadata.h"
#include "tenon/runtime/program.h"
#include "tenon/support/foreign_files.h"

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

ArtifactFile::ArtifactFile(std::string path, bool will_not_change)
    : path_(std::move(path)), file_(path_), size_(file_->size()) {
  const FileHeader header = read_header();
  format_version_ = header.format_version;
  read_metadata(header);
  if (metadata_.programs.empty()) damaged("it holds no program");
  for (const auto& blob : metadata_.blobs) {
    if (!holds(blob.offset(), blob.bytes())) damaged("a blob is misplaced");
  }
  try {
    for (const auto& program : metadata_.programs) verify_program(*program, metadata_);
  } catch (const Error& fault) {
    damaged(fault.what());
  }
  if (will_not_change || platform::is_immutable(file_->descriptor())) {
    mapping_ = Mapping::of_file(*file_);
  }
}

FileHeader ArtifactFile::read_header() const {
  if (size() == 0) damaged("it is empty");
  FileHeader header;
  std::string start(std::min(size(), artifact::kPageBytes), '\0');
  file_->read(0, start.data(), start.size());
  std::memcpy(&header, start.data(), std::min(start.size(), sizeof header));
  if (header.magic != artifact::kMagic) refuse_other_file(path_, start);
  if (size() < sizeof header) damaged("it is truncated within its header");
  if (header.format_version < 1 || header.format_version > artifact::kFormatVersion) {
    fail(
        "{} has format version {}, but this Tenon reads versions 1 to {}; upgrade Tenon, or "
        "compile the model again",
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
  std::vector<uint8_t> copy(header.metadata_bytes);
  file_->read(header.metadata_offset, copy.data(), copy.size());
  const uint8_t* start = copy.data();
  if (checksum(start, header.metadata_bytes) != header.metadata_checksum) {
    damaged("its metadata fails its checksum");
  }
  if (!can_unpack({start, header.metadata_bytes})) damaged("its metadata is malformed");
  artifact::GetArtifact(start)->UnPackTo(&metadata_);
}

Blobs ArtifactFile::read_blobs(const std::set<uint32_t>& indices) const {
  // Copies are aligned as the file is. Blobs that overlap there overlap here, so that the copies
  // take no more than the file does.
  std::vector<uint32_t> in_order(indices.begin(), indices.end());
  std::ranges::sort(in_order, {}, [&](uint32_t i) { return metadata_.blobs[i].offset(); });
  std::vector<uint64_t> places;
  uint64_t end = 0;
  uint64_t skipped = 0;
  for (const uint32_t index : in_order) {
    const artifact::Blob& entry = metadata_.blobs[index];
    const uint64_t gap = entry.offset() - std::min(entry.offset(), end);
    skipped += gap - (gap % artifact::kPageBytes);
    places.push_back(entry.offset() - skipped);
    end = std::max(end, entry.offset() + entry.bytes());
  }

  const bool is_mapped = mapping_.data() != nullptr;
  // The extra byte gives an empty blob an address.
  Blobs blobs{.copies = is_mapped ? Mapping() : Mapping::of_zeros(end - skipped + 1)};
  for (size_t i = 0; i < in_order.size(); ++i) {
    const artifact::Blob& entry = metadata_.blobs[in_order[i]];
    std::byte* data =
        is_mapped ? mapping_.data() + entry.offset() : blobs.copies.data() + places[i];
    if (!is_mapped) file_->read(entry.offset(), data, entry.bytes());
    if (checksum(data, entry.bytes()) != entry.checksum()) {
      damaged("its code or weights fail their checksum");
    }
    blobs.by_index[in_order[i]] = {data, entry.bytes()};
  }
  blobs.copies.make_read_only();
  return blobs;
}

void ArtifactFile::verify_blobs() const {
  std::set<uint32_t> used;
  for (const auto& program : metadata_.programs) {
    for (const auto& module : program->modules) used.insert(module->payload);
    for (const auto& allocation : program->allocations) {
      if (allocation->kind == artifact::AllocationKind::Constant) used.insert(allocation->index);
    }
  }
  for (const uint32_t index : used) read_blobs({index});
}

bool ArtifactFile::holds(uint64_t offset, uint64_t bytes) const {
  return offset % artifact::kAlignment == 0 && offset <= size() && bytes <= size() - offset;
}

void ArtifactFile::damaged(std::string_view how) const {
  fail("the artifact {} is damaged ({}); copy or compile it again", path_, how);
}

}  // namespace tenon::runtime
