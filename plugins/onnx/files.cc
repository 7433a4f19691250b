#include "files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "tenon/abi/error.h"
#include "tenon/support/foreign_files.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Of the file that a link names, which may be a link too.
fs::path folder_named_by(const fs::path& link) {
  std::error_code error;
  const fs::path target = fs::read_symlink(link, error);
  return error ? fs::path() : fs::canonical((link.parent_path() / target).parent_path(), error);
}

// In Hugging Face's cache, a model and its data link to CACHE/REPOSITORY/blobs. Either entry there
// may link on to the store that repositories share, CACHE/blobs.
bool is_in_download_cache(const fs::path& model, const fs::path& data, const fs::path& real) {
  const fs::path blobs = folder_named_by(model);
  if (blobs.filename() != "blobs" || folder_named_by(data) != blobs) return false;
  return is_inside(real, blobs) || is_inside(real, blobs.parent_path().parent_path() / "blobs");
}

}  // namespace

SharedBytes read_part(const RegularFile& file, uint64_t offset, uint64_t length) {
  const std::shared_ptr<char[]> bytes = std::make_unique_for_overwrite<char[]>(length);
  file.read(offset, bytes.get(), length);
  return {{bytes.get(), length}, bytes};
}

std::string ExternalData::resolve(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos) {
    fail(
        "its external data '{}' is not inside the model's folder; save the model again with its "
        "data beside it",
        location);
  }
  const fs::path path = fs::path(model_path_).parent_path() / relative;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    fail("cannot read its external data {}: {}; copy that file from where the model came from",
         path.string(), error.message());
  }
  // Download caches link both the model and its data to files in one other folder.
  if (!is_inside(real, fs::canonical(fs::absolute(model_path_).parent_path())) &&
      !is_inside(real, fs::canonical(model_path_).parent_path()) &&
      !is_in_download_cache(fs::absolute(model_path_), fs::absolute(path), real)) {
    fail(
        "its external data {} is a link that leads out of the model's folder; put the file itself "
        "there",
        path.string());
  }
  return path.string();
}

SharedBytes ExternalData::read(const std::string& location, uint64_t offset, uint64_t length) {
  constexpr uint64_t kBytesToTellTheKind = 64;
  const auto known = by_location_.find(location);
  // It is opened each time, since a model may have more files than a process may keep open.
  const RegularFile file(known == by_location_.end() ? resolve(location) : known->second.path);
  File& entry = by_location_.try_emplace(location, File{file.path(), file.version()}).first->second;
  refuse_lfs_pointer(file.path(),
                     read_part(file, 0, std::min(file.size(), kBytesToTellTheKind)).view);
  if (offset > file.size() || length > file.size() - offset) {
    fail(
        "it needs {} bytes at offset {} of {}, which has only {}; that file is truncated or "
        "belongs to another model, so copy it again",
        length, offset, file.path(), file.size());
  }
  std::weak_ptr<const void>& earlier = entry.parts[{offset, length}];
  if (const auto held = earlier.lock())
    return {{static_cast<const char*>(held.get()), length}, held};
  SharedBytes part = read_part(file, offset, length);
  file.require_version(entry.version);
  earlier = part.owner;
  return part;
}

std::vector<std::string> ExternalData::paths(const std::set<std::string>& locations) const {
  std::vector<std::string> paths;
  for (const std::string& location : locations) {
    try {
      paths.push_back(resolve(location));
    } catch (const Error&) {
      // It matters only if a tensor is read from it.
      continue;
    }
  }
  return paths;
}

}  // namespace tenon::onnx
