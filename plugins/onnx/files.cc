#include "files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "tenon/abi/error.h"
#include "tenon/abi/foreign_files.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) fail("cannot read {}: {}", path, error.message());
  if (size == 0) return {};

  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* data =
      descriptor < 0 ? MAP_FAILED : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  if (descriptor >= 0) ::close(descriptor);
  if (data == MAP_FAILED) fail("cannot read {}: {}", path, error.message());
  return {{static_cast<const char*>(data), size},
          std::shared_ptr<void>(data, [size](void* held) { ::munmap(held, size); })};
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
      !is_inside(real, fs::canonical(model_path_).parent_path())) {
    fail(
        "its external data {} is a link that leads out of the model's folder; put the file itself "
        "there",
        path.string());
  }
  return path.string();
}

SharedBytes ExternalData::read(const std::string& location, uint64_t offset, uint64_t length) {
  if (!by_location_.contains(location)) {
    const std::string path = resolve(location);
    by_location_[location] = {path, map_file(path)};
  }
  const auto& [path, bytes] = by_location_.at(location);
  refuse_lfs_pointer(path, bytes.view);
  if (offset > bytes.view.size() || length > bytes.view.size() - offset) {
    fail(
        "it needs {} bytes at offset {} of {}, which has only {}; that file is truncated or "
        "belongs to another model, so copy it again",
        length, offset, path, bytes.view.size());
  }
  return {bytes.view.substr(offset, length), bytes.owner};
}

std::vector<std::string> ExternalData::paths() const {
  std::vector<std::string> paths;
  for (const auto& [location, file] : by_location_) paths.push_back(file.path);
  return paths;
}

}  // namespace tenon::onnx
