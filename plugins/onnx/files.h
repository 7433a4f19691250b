// The model's file and its external data, read into memory. They are not mapped, since a write to
// the file would then change the weights during a compile, or end the process.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/support/regular_file.h"

namespace tenon::onnx {

struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// The range must be within the file.
SharedBytes read_part(const RegularFile& file, uint64_t offset, uint64_t length);

// Reads only inside the model's folder, and only the parts that are asked for.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  SharedBytes read(const std::string& location, uint64_t offset, uint64_t length);
  // Of those of `locations` that can be read.
  std::vector<std::string> paths(const std::set<std::string>& locations) const;

 private:
  std::string resolve(const std::string& location) const;

  struct File {
    std::string path;
    RegularFile::Version version;
    // Those that are still in use, by offset and length.
    std::map<std::pair<uint64_t, uint64_t>, std::weak_ptr<const void>> parts;
  };

  std::string model_path_;
  std::map<std::string, File> by_location_;
};

}  // namespace tenon::onnx
