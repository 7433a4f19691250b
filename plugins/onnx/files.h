// The model's file and its external data, mapped into memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::onnx {

struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

SharedBytes map_file(const std::string& path);

// Reads only inside the model's folder, and maps each file once.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  SharedBytes read(const std::string& location, uint64_t offset, uint64_t length);
  std::vector<std::string> paths() const;

 private:
  std::string resolve(const std::string& location) const;

  struct File {
    std::string path;
    SharedBytes bytes;
  };

  std::string model_path_;
  std::map<std::string, File> by_location_;
};

}  // namespace tenon::onnx
