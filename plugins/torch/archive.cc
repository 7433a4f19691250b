#include "archive.h"

#include <algorithm>

#include "tenon/support/foreign_files.h"
#include "tenon/support/regular_file.h"

namespace tenon::torch {
namespace {

// PyTorch does not compress. A member that another tool has packed cannot grow by more.
constexpr uint64_t kMostDeflateRatio = 1032;

void refuse_other_files(const RegularFile& file) {
  constexpr uint64_t kHeadBytes = 512;
  std::string head(std::min(file.size(), kHeadBytes), '\0');
  file.read(0, head.data(), head.size());
  refuse_lfs_pointer(file.path(), head);
  if (is_pytorch_file(head)) {
    fail(
        "{} is a pickle from torch.save or torch.jit.save, which Tenon never loads; write the "
        "model with torch.export.save(torch.export.export(model, inputs), \"model.pt2\")",
        file.path());
  }
}

}  // namespace

Archive::Archive(const std::string& path) : zip_(nullptr, zip_discard) {
  const RegularFile file(path);
  refuse_other_files(file);
  file_bytes_ = file.size();
  zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
  if (!zip_) {
    fail("{} is not a whole .pt2 archive; copy it again, or write it with torch.export.save", path);
  }
  const std::string marker_name = "archive_format";
  const zip_int64_t marker = zip_name_locate(zip_.get(), marker_name.c_str(), ZIP_FL_NODIR);
  if (marker < 0) {
    fail("{} holds no exported program; write it with torch.export.save of PyTorch 2.9 or newer",
         path);
  }
  root_ = zip_get_name(zip_.get(), marker, ZIP_FL_ENC_RAW);
  root_.resize(root_.size() - marker_name.size());
}

bool Archive::has(const std::string& name) const {
  return zip_name_locate(zip_.get(), (root_ + name).c_str(), ZIP_FL_ENC_RAW) >= 0;
}

std::string Archive::text(const std::string& name) const {
  const zip_stat_t member = find(name);
  std::string contents(member.size, '\0');
  read(member, contents.data());
  return contents;
}

Tensor Archive::elements(const std::string& name, DType dtype) const {
  const zip_stat_t member = find(name);
  const auto bytes = static_cast<int64_t>(member.size);
  if (bytes % size_of(dtype) != 0) fail("'{}' is cut short; save the model again", name);
  const Tensor stored =
      Tensor::make(dtype, {bytes / size_of(dtype)}, [&](void* to) { read(member, to); });
  const auto is_no_bool = [](std::byte byte) { return byte > std::byte{1}; };
  if (dtype == DType::Bool && std::ranges::any_of(stored.bytes(), is_no_bool))
    fail("'{}' holds bools that are neither 0 nor 1; save the model again", name);
  return stored;
}

zip_stat_t Archive::find(const std::string& name) const {
  zip_stat_t member;
  if (zip_stat(zip_.get(), (root_ + name).c_str(), ZIP_FL_ENC_RAW, &member) != 0)
    fail("the archive lacks '{}'; write it with torch.export.save of PyTorch 2.9 or newer", name);
  const uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kMostDeflateRatio;
  if (member.size / ratio > std::min<uint64_t>(member.comp_size, file_bytes_))
    fail("'{}' claims more bytes than the archive has; save or copy the model again", name);
  return member;
}

// Reading past the end is what makes libzip compare the checksum.
void Archive::read(const zip_stat_t& member, void* to) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(zip_.get(), member.index, 0), zip_fclose);
  if (!file) fail("cannot read '{}': {}", member.name, zip_strerror(zip_.get()));
  char beyond = 0;
  if (zip_fread(file.get(), to, member.size) != static_cast<zip_int64_t>(member.size) ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    fail("'{}' is damaged ({}); save or copy the model again", member.name,
         zip_file_strerror(file.get()));
  }
}

}  // namespace tenon::torch
